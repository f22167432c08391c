// A prototxt as a tree. Every stage of the reader takes and gives this one form.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "format/prototxt/block_use.hpp"
#include "lungo/params.hpp"

namespace google::protobuf {
class Descriptor;
}

namespace lungo::prototxt {

using Message = Params::Message;
using MessageType = google::protobuf::Descriptor;

enum class Kind {
  kMessage,
  kNumber,
  kWord,
  kString,
  kComputed,  ///< From `${ }` or --set. It is read as whatever type its field has.
};

/// One `name: value` or `name { }`. A list in brackets is a field for each item.
struct Field {
  std::string name;
  Kind kind = Kind::kString;
  std::string text;  ///< A string is held without its quotes and escapes.
  std::shared_ptr<Message> message;
  Location name_at;
  Location at;  ///< Of the value; of the name, for a message.
  /// For a value that starts with a variable, the file that gave the variable its value.
  std::shared_ptr<const SourceFile> origin;
  int number = 0;  ///< In the schema. The check sets it.

  /// These throw Error if the field is of the other sort.
  const Message& as_message() const;
  const std::string& as_text() const;
  /// The fault of being a message where a single value belongs, or the reverse.
  Diagnostic wrong_sort() const;
};

/// What a variable holds. A single value is a list of one, as it is to a repeated field.
using Items = std::vector<Field>;

Field make_field(std::string name, Kind kind, std::string text, const Location& at);
Field make_field(std::string name, Message message);

inline bool operator==(const Location& a, const Location& b) {
  return a.file == b.file && a.line == b.line && a.column == b.column;
}

/// See Params::path.
std::string path_in(const Field& field);

/// "<what> is given twice", with both places. If they are one place, a list stands there.
Diagnostic given_twice(std::string_view what, const Location& first, const Location& second);

/// Whether a solver's field of this name holds a net.
bool holds_net(std::string_view name);
std::vector<Message*> inline_nets(Message& solver);

}  // namespace lungo::prototxt

struct lungo::Params::Message {
  Location at;
  std::vector<prototxt::Field> fields;                ///< The check sorts them by number.
  const prototxt::MessageType* type = nullptr;        ///< The check sets it.
  std::vector<std::string> block_names;               ///< Of a net.
  std::shared_ptr<const prototxt::BlockUse> made_by;  ///< Of a layer: the innermost.

  /// The first field of that name, or null.
  const prototxt::Field* find(std::string_view name) const;
  /// Like `find`, but throws Error if there are two.
  const prototxt::Field* single(std::string_view name) const;
  std::vector<const prototxt::Field*> all(std::string_view name) const;
  /// The nested message of that name, which is added at `place` if there is none.
  Message& ensure(const std::string& name, const Location& place);
  /// Removes the fields of that name, and returns them.
  std::vector<prototxt::Field> take(std::string_view name);
};
