// The messages of proto/*.proto and those of the layers' own files, as descriptors.
#pragma once

#include <string>
#include <vector>

#include "format/prototxt/tree.hpp"

namespace google::protobuf {
class FieldDescriptor;
}

namespace lungo::prototxt {

/// `name` has no package, as in "NetParameter". Throws std::logic_error if there is none.
const MessageType& message_type(const std::string& name);

/// A field of layers, such as `relu_param`, as a LayerType gives it.
struct LayerOptions {
  std::string type;
  std::string field;
  std::string definition;  ///< What its message holds, in protobuf's language.
  int number = 0;          ///< If it is 0, and proto/net.proto has none, one is chosen.
};

/// It is read, with all the others, when the schema is next asked for.
void add_layer_options(const LayerOptions& options);
/// Throws Error at once if the field is taken or its definition is faulty, and then adds nothing.
void add_plugin_options(const LayerOptions& options);

/// The whole schema, as the bytes of a FileDescriptorProto.
std::string serialized_schema();

/// A field, in words.
struct FieldSummary {
  std::string name;
  std::string takes;
  std::string usual;                     ///< Its default, if the schema declares one.
  std::string meaning;                   ///< Its comment.
  const MessageType* message = nullptr;  ///< What it holds, if that is a message.
};

std::vector<FieldSummary> summarize_fields(const MessageType& type);

/// Spelt as the check spells a value.
std::string default_text(const google::protobuf::FieldDescriptor& schema);

bool has_field(const MessageType& type, const std::string& name);
std::vector<std::string> field_names(const MessageType& type);

/// Whether the field exists, and holds numbers, strings or enums.
bool has_scalar_field(const MessageType& type, const std::string& name);
bool has_repeated_field(const MessageType& type, const std::string& name);

}  // namespace lungo::prototxt
