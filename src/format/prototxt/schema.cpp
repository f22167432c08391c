#include "format/prototxt/schema.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "format/prototxt/definitions.hpp"

namespace lungo::prototxt {
namespace {

namespace protobuf = google::protobuf;

constexpr const char* kCentralMessages =
#include "proto/messages.inc"
    ;

// Caffe declares this anew in each message that has an `engine`, and pycaffe's scripts rely on
// that.
std::string with_engine(const std::string& definition) {
  const auto has = [&](const char* text) { return definition.find(text) != std::string::npos; };
  if (!has("optional Engine ") || has("enum Engine")) return definition;
  return definition + "\nenum Engine { DEFAULT = 0; CAFFE = 1; CUDNN = 2; }";
}

// As pycaffe expects: `ROITargetsParameter` for the `roi_targets_param` of ROITargets.
std::string message_name_for(const LayerOptions& options) {
  std::string name;
  char before = '_';
  for (const char letter : options.field) {
    if (letter != '_') name += before == '_' ? static_cast<char>(std::toupper(letter)) : letter;
    before = letter;
  }
  const std::string own = options.type + "Param";
  return (strcasecmp(name.c_str(), own.c_str()) == 0 ? own : name) + "eter";
}

template <typename List>
auto* named(List& list, const std::string& name) {
  const auto found =
      std::find_if(list.begin(), list.end(), [&](const auto& one) { return one.name() == name; });
  return found == list.end() ? nullptr : &*found;
}

void add_to(protobuf::FileDescriptorProto& file, const LayerOptions& options) {
  constexpr int kFirstChosenNumber = 100000;
  auto& messages = *file.mutable_message_type();
  auto& fields = *named(messages, "LayerParameter")->mutable_field();
  protobuf::FieldDescriptorProto* field = named(fields, options.field);
  if (field == nullptr) {
    const std::string name = message_name_for(options);
    field = fields.Add();
    field->set_name(options.field);
    field->set_number(options.number > 0 ? options.number : kFirstChosenNumber + fields.size());
    field->set_label(protobuf::FieldDescriptorProto::LABEL_OPTIONAL);
    field->set_type_name(named(messages, name) == nullptr ? name : "Of_" + options.field);
  }
  parse_into(file, options.field,
             fmt::format("message {} {{\n{}\n}}", std::string(field->type_name()),
                         with_engine(options.definition)));
}

// A pool of our own cannot clash with a Caffe that the same process has loaded. A plugin's field
// makes a new pool. The older ones stay, because trees that were checked point into them.
struct Schema {
  // `file` and `pools` stay as they were if it throws.
  void extend(std::vector<LayerOptions> added) {
    protobuf::FileDescriptorProto extended = file;
    if (pools.empty()) parse_into(extended, "proto/", kCentralMessages);
    std::ranges::sort(added, {}, &LayerOptions::field);  // Whatever the order of linking.
    for (const LayerOptions& options : added) add_to(extended, options);
    pools.push_back(build_pool(extended, added.size() == 1 ? added[0].field : ""));
    file = std::move(extended);
  }

  std::mutex mutex;
  std::vector<LayerOptions> waiting;
  protobuf::FileDescriptorProto file;
  std::vector<std::unique_ptr<protobuf::DescriptorPool>> pools;
};

Schema& schema() {
  static Schema the_schema;
  return the_schema;
}

}  // namespace

void add_layer_options(const LayerOptions& options) {
  const std::lock_guard lock(schema().mutex);
  schema().waiting.push_back(options);
}

void add_plugin_options(const LayerOptions& options) {
  if (has_field(message_type("LayerParameter"), options.field)) {
    throw Error(fmt::format("layers have a field `{}` already", options.field),
                "give the field another name, or leave out `schema` to read the one that exists");
  }
  const std::lock_guard lock(schema().mutex);
  schema().extend({options});
}

const MessageType& message_type(const std::string& name) {
  Schema& all = schema();
  const std::lock_guard lock(all.mutex);
  if (all.pools.empty() || !all.waiting.empty()) all.extend(all.waiting);
  all.waiting.clear();
  const MessageType* type = all.pools.back()->FindMessageTypeByName("lungo.pb." + name);
  if (type == nullptr) throw std::logic_error("the schema has no message " + name);
  return *type;
}

std::string serialized_schema() {
  protobuf::FileDescriptorProto file;
  message_type("NetParameter").file()->CopyTo(&file);
  return file.SerializeAsString();
}

bool has_field(const MessageType& type, const std::string& name) {
  return type.FindFieldByName(name) != nullptr;
}

std::vector<std::string> field_names(const MessageType& type) {
  std::vector<std::string> names;
  names.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names.emplace_back(type.field(i)->name());
  return names;
}

bool has_scalar_field(const MessageType& type, const std::string& name) {
  const protobuf::FieldDescriptor* field = type.FindFieldByName(name);
  return field != nullptr && field->message_type() == nullptr;
}

bool has_repeated_field(const MessageType& type, const std::string& name) {
  const protobuf::FieldDescriptor* field = type.FindFieldByName(name);
  return field != nullptr && field->is_repeated();
}

}  // namespace lungo::prototxt
