#include "layer/layer_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "format/absent_layers.hpp"
#include "format/prototxt/schema.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

constexpr const char* kPreface = R"(# Layers

`lungo layers` writes this page from the layers' own files, and `lungo layers TYPE` one entry, also
for a plugin's layer. [from-caffe.md](from-caffe.md) lists where a layer differs from Caffe's.

A blob has at most 8 axes and 2^48 values, and a negative `axis` counts from the end. The messages that
fields take, such as [FillerParameter](#message-fillerparameter), follow the last layer.
)";

std::string count_of(const Arity& arity, const char* noun) {
  if (arity.most == Arity::kAny) return fmt::format("{} or more {}s", arity.least, noun);
  if (arity.most != arity.least) return fmt::format("{} to {} {}s", arity.least, arity.most, noun);
  return fmt::format("{} {}{}", arity.least == 0 ? "no" : std::to_string(arity.least), noun,
                     arity.least == 1 ? "" : "s");
}

// What is written once, and referred to from elsewhere.
struct Shown {
  std::map<std::string, std::string> options;  // With the first layer that has them.
  std::vector<prototxt::FieldSummary> nested;  // One field for each message, for the page's end.
};

std::string table_of(const prototxt::MessageType& type, Shown& shown) {
  std::string text = "| Field | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const prototxt::FieldSummary& field : prototxt::summarize_fields(type)) {
    text += fmt::format("| `{}` | {} | {} | {} |\n", field.name, field.takes, field.usual,
                        field.meaning);
    if (field.message != nullptr &&
        std::ranges::count(shown.nested, field.message, &prototxt::FieldSummary::message) == 0)
      shown.nested.push_back(field);
  }
  return text;
}

std::string entry_of(const LayerType& type, const std::vector<prototxt::FieldSummary>& of_layers,
                     Shown& shown) {
  std::string text =
      fmt::format("## {}\n\n{}{}It has {} and {}{}.{}\n", type.name, type.summary,
                  type.summary.empty() ? "" : " ", count_of(type.inputs, "bottom"),
                  count_of(type.outputs, "top"), type.has_gradient ? "" : ", and no gradient",
                  type.to_onnx != nullptr ? " It exports to ONNX." : "");
  for (const std::string& option : type.options) {
    const auto field = std::ranges::find(of_layers, option, &prototxt::FieldSummary::name);
    if (field == of_layers.end() || field->message == nullptr) continue;
    const auto [first, is_new] = shown.options.emplace(option, type.name);
    text += is_new ? fmt::format("\n`{}`:\n\n{}", option, table_of(*field->message, shown))
                   : fmt::format("\n`{}` is as for {}.\n", option, first->second);
  }
  return text;
}

}  // namespace

std::string layer_reference(const std::vector<std::string>& types) {
  std::vector<std::string> known;
  for (const auto& entry : layer_registry()) known.push_back(entry.first);
  std::string text = types.empty() ? kPreface : "";
  const auto of_layers = prototxt::summarize_fields(prototxt::message_type("LayerParameter"));
  Shown shown;
  for (const std::string& name : types.empty() ? known : types) {
    const auto found = layer_registry().find(name);
    if (found == layer_registry().end()) {
      if (const auto fault = absence_of(name, {})) throw Error({*fault});
      throw Error(fmt::format("there is no layer type `{}`", name),
                  suggest(name, known, "`lungo layers` lists them"));
    }
    if (!text.empty()) text += '\n';
    text += entry_of(found->second.type, of_layers, shown);
  }
  for (std::size_t i = 0; i < shown.nested.size(); ++i) {  // A table may add to the list.
    const prototxt::FieldSummary field = shown.nested[i];
    text += fmt::format("\n## Message {}\n\n{}", field.takes.substr(0, field.takes.find(',')),
                        table_of(*field.message, shown));
  }
  return text;
}

}  // namespace lungo
