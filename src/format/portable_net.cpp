#include "format/portable_net.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "format/prototxt.hpp"
#include "format/prototxt/expansion.hpp"
#include "format/prototxt/parser.hpp"
#include "format/prototxt/schema.hpp"
#include "format/prototxt/schema_check.hpp"

namespace lungo {
namespace {

using prototxt::Field;
using prototxt::Kind;
using prototxt::make_field;
using prototxt::Message;

constexpr const char* kMeanField = "mean_file";
constexpr const char* kOwnMean = "(the model file's)";

// `layers` is here because its old forms have paths under other names.
bool reaches_outside(const Field& field) {
  constexpr std::array kFields = {"source", "root_folder", "save_output_param", "hdf5_output_param",
                                  "plugin", "import",      "python_param",      "layers"};
  if (field.name == kMeanField && field.text == kOwnMean) return false;
  return field.name.ends_with("_file") || std::ranges::count(kFields, field.name) > 0;
}

// A copy, in which `change` has seen every message.
template <typename Change>
Message changed(Message message, const Change& change) {
  change(message);
  for (Field& field : message.fields) {
    if (field.message) field.message = std::make_shared<Message>(changed(*field.message, change));
  }
  return message;
}

Message without_rules_and_paths(const Params& layer) {
  Message copy = changed(layer.message(), [](Message& message) {
    for (Field& field : message.fields) {
      if (field.name == kMeanField && !field.text.empty()) field.text = kOwnMean;
    }
    std::erase_if(message.fields, reaches_outside);
  });
  copy.take("include");
  copy.take("exclude");
  return copy;
}

void require_only_data(const Message& message, const std::string& path) {
  for (const Field& field : message.fields) {
    const bool is_python = field.name == "type" && field.text == "Python";
    if (is_python || reaches_outside(field)) {
      throw Error(fmt::format("the net in `{}` has {}, and a model file brings in no code and no "
                              "other file",
                              path, is_python ? "a Python layer" : "`" + field.name + "`"),
                  "if you trust the net, give its prototxt as `--model`, and this as `--weights`");
    }
    if (field.message) require_only_data(*field.message, path);
  }
}

}  // namespace

std::string portable_net(const std::string& name, const std::vector<Params>& layers,
                         const std::vector<Params>& for_training) {
  auto net = std::make_shared<Message>();
  net->fields.push_back(make_field("name", Kind::kString, name, {}));
  for (const Params& layer : layers)
    net->fields.push_back(make_field("layer", without_rules_and_paths(layer)));
  for (const Params& layer : for_training) {
    Message copy = without_rules_and_paths(layer);
    copy.ensure("include", {}).fields.push_back(make_field("phase", Kind::kWord, "TRAIN", {}));
    net->fields.push_back(make_field("layer", std::move(copy)));
  }
  return to_prototxt(Params(net));
}

Params parse_portable_net(const std::string& text, const std::string& path) {
  if (std::ssize(text) > prototxt::kMaxTextBytes)
    throw Error(fmt::format("`{}` is damaged: its net is too long", path), "copy it again");
  const std::string name = path + " (its net)";
  prototxt::Budget budget(prototxt::kMaxValuesRead);
  const Message raw =
      prototxt::parse(std::make_shared<SourceFile>(SourceFile{name, decode_text(text)}), budget);
  require_only_data(raw, path);
  if (prototxt::uses_additions(raw))
    throw Error(fmt::format("`{}` is damaged: its net is not plain", path), "copy it again");
  const auto point_at_file = [&](Message& message) {
    for (Field& field : message.fields) {
      if (field.name == kMeanField) field.text = path;
    }
  };
  return Params(std::make_shared<Message>(
      changed(PrototxtReader().parse_net(text, name).message(), point_at_file)));
}

Params with_layers(const Params& net, const std::vector<Params>& layers) {
  auto copy = std::make_shared<Message>(net.message());
  const int number = copy->take("layer").at(0).number;
  for (const Params& layer : layers) {
    copy->fields.push_back(make_field("layer", layer.message()));
    copy->fields.back().number = number;
  }
  std::ranges::stable_sort(copy->fields, {}, &Field::number);
  return Params(copy);
}

Params with_value(const Params& layer, const std::vector<std::string>& path,
                  const std::string& value) {
  auto copy = std::make_shared<Message>(changed(layer.message(), [](Message& /*message*/) {}));
  Message* holder = copy.get();
  for (std::size_t i = 0; i + 1 < path.size(); ++i) holder = &holder->ensure(path[i], copy->at);
  holder->take(path.back());
  holder->fields.push_back(make_field(path.back(), Kind::kComputed, value, holder->at));
  prototxt::check_against_schema(*copy, *layer.message().type, false);
  return Params(copy);
}

Params with_database(const Params& net, const std::string& database) {
  return Params(std::make_shared<Message>(changed(net.message(), [&](Message& message) {
    if (message.type != &prototxt::message_type("DataParameter")) return;
    message.take("source");
    Field source = make_field("source", Kind::kString, database, message.at);
    source.number = 1;  // A checked message is sorted by these.
    message.fields.insert(message.fields.begin(), std::move(source));
  })));
}

}  // namespace lungo
