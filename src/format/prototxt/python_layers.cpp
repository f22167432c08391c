#include "format/prototxt/python_layers.hpp"

#include <fmt/core.h>

#include <map>

#include "base/number.hpp"
#include "base/text.hpp"

namespace lungo::prototxt {
namespace {

bool field_equals(const Message& message, std::string_view name, std::string_view text) {
  const Field* field = message.find(name);
  return field != nullptr && field->text == text;
}

// The text is YAML, but holds only names that are each followed by their numbers.
std::vector<Field> proposal_options(const Field& param_str) {
  static const std::map<std::string, std::string> kFields = {
      {"feat_stride", "feat_stride"}, {"ratios", "ratio"}, {"scales", "scale"}};
  constexpr std::string_view kPunctuation = " \t\r\n'\"{}[]():,";
  const std::string& text = param_str.text;
  std::vector<Field> fields;
  std::string name;
  for (std::size_t at = 0; (at = text.find_first_not_of(kPunctuation, at)) != std::string::npos;) {
    const std::string word = text.substr(at, text.find_first_of(kPunctuation, at) - at);
    at += word.size();
    if (word == "-" || word.starts_with("!!")) continue;
    if (kFields.contains(word)) {
      name = kFields.at(word);
    } else if (!name.empty() && parse_number<double>(word)) {
      fields.push_back(make_field(name, Kind::kComputed, word, param_str.at));
    } else {
      throw Error(param_str.at,
                  fmt::format("the `param_str` of `rpn.proposal_layer` has `{}`", visible(word)),
                  "keep to `feat_stride`, `scales` and `ratios`, or write a Proposal layer");
    }
  }
  return fields;
}

}  // namespace

bool replace_python_layers(Message& net) {
  bool changed = false;
  for (const Field* field : net.all("layer")) {
    Message& layer = *field->message;
    const Field* python = layer.find("python_param");
    if (!field_equals(layer, "type", "Python") || python == nullptr ||
        !field_equals(*python->message, "module", "rpn.proposal_layer")) {
      continue;
    }
    Message options{.at = python->at};
    if (const Field* text = python->message->find("param_str"))
      options.fields = proposal_options(*text);
    const Location type_at = layer.take("type").front().at;
    layer.take("python_param");
    layer.fields.push_back(make_field("type", Kind::kString, "Proposal", type_at));
    layer.fields.push_back(make_field("proposal_param", std::move(options)));
    changed = true;
  }
  return changed;
}

}  // namespace lungo::prototxt
