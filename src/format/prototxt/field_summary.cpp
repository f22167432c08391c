// The schema's fields, as text.
#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <sstream>

#include "format/prototxt/schema.hpp"

namespace lungo::prototxt {
namespace {

using google::protobuf::FieldDescriptor;

std::string accepted_values(const FieldDescriptor& schema) {
  if (const MessageType* message = schema.message_type()) return std::string(message->name());
  const google::protobuf::EnumDescriptor* names = schema.enum_type();
  if (names == nullptr) return std::string(schema.type_name());
  std::string text;
  for (int i = 0; i < names->value_count(); ++i) {
    if (i > 0) text += i + 1 == names->value_count() ? " or " : ", ";
    text += names->value(i)->name();
  }
  return text;
}

// The comment after the field or else the one before it, on one line.
std::string comment_on(const FieldDescriptor& field) {
  google::protobuf::SourceLocation at;
  field.GetSourceLocation(&at);
  std::istringstream words(at.trailing_comments.empty() ? at.leading_comments
                                                        : at.trailing_comments);
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

}  // namespace

std::string default_text(const FieldDescriptor& schema) {
  switch (schema.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return schema.default_value_bool() ? "true" : "false";
    case FieldDescriptor::CPPTYPE_FLOAT:
      return fmt::format("{}", double{schema.default_value_float()});
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return fmt::format("{}", schema.default_value_double());
    case FieldDescriptor::CPPTYPE_INT32:
      return std::to_string(schema.default_value_int32());
    case FieldDescriptor::CPPTYPE_UINT32:
      return std::to_string(schema.default_value_uint32());
    case FieldDescriptor::CPPTYPE_INT64:
      return std::to_string(schema.default_value_int64());
    case FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(schema.default_value_uint64());
    case FieldDescriptor::CPPTYPE_ENUM:
      return std::string(schema.default_value_enum()->name());
    default:
      return std::string(schema.default_value_string());
  }
}

std::vector<FieldSummary> summarize_fields(const MessageType& type) {
  std::vector<FieldSummary> fields;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    const bool is_float = field.cpp_type() == FieldDescriptor::CPPTYPE_FLOAT;
    fields.push_back(
        {.name = std::string(field.name()),
         .takes = accepted_values(field) +
                  (field.is_repeated() ? ", repeated" : (field.is_required() ? ", required" : "")),
         .meaning = comment_on(field),
         .message = field.message_type()});
    if (field.has_default_value())
      fields.back().usual =
          is_float ? fmt::format("{}", field.default_value_float()) : default_text(field);
  }
  return fields;
}

}  // namespace lungo::prototxt
