#include "format/prototxt/tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace lungo::prototxt {

const Message& Field::as_message() const {
  if (!message) throw Error({wrong_sort()});
  return *message;
}

const std::string& Field::as_text() const {
  if (message) throw Error({wrong_sort()});
  return text;
}

Diagnostic Field::wrong_sort() const {
  if (message) {
    return {fmt::format("`{}` takes a single value, not fields in braces", name),
            at,
            {},
            fmt::format("write `{}: VALUE`", name)};
  }
  return {fmt::format("`{}` takes fields in braces, not a single value", name),
          at,
          {},
          fmt::format("write `{} {{ ... }}`", name)};
}

Field make_field(std::string name, Kind kind, std::string text, const Location& at) {
  return {.name = std::move(name), .kind = kind, .text = std::move(text), .name_at = at, .at = at};
}

Field make_field(std::string name, Message message) {
  Field field = make_field(std::move(name), Kind::kMessage, {}, message.at);
  field.message = std::make_shared<Message>(std::move(message));
  return field;
}

Diagnostic given_twice(std::string_view what, const Location& first, const Location& second) {
  if (first == second) {
    return {fmt::format("{} takes one value, not a list", what),
            first,
            {},
            "pick an item, as in `${list[0]}`"};
  }
  return {fmt::format("{} is given twice", what),
          second,
          {fmt::format("the first is at {}", first.str())},
          "remove one of them"};
}

bool holds_net(std::string_view name) {
  return name == "net_param" || name == "train_net_param" || name == "test_net_param";
}

std::vector<Message*> inline_nets(Message& solver) {
  std::vector<Message*> nets;
  for (Field& field : solver.fields) {
    if (field.message && holds_net(field.name)) nets.push_back(field.message.get());
  }
  return nets;
}

}  // namespace lungo::prototxt

namespace lungo {

using prototxt::Field;

const Field* Params::Message::find(std::string_view name) const {
  const auto found = std::find_if(fields.begin(), fields.end(),
                                  [&](const Field& field) { return field.name == name; });
  return found == fields.end() ? nullptr : &*found;
}

const Field* Params::Message::single(std::string_view name) const {
  const std::vector<const Field*> found = all(name);
  if (found.size() > 1) {
    throw Error(
        {prototxt::given_twice(fmt::format("`{}`", name), found[0]->name_at, found[1]->name_at)});
  }
  return found.empty() ? nullptr : found[0];
}

std::vector<const Field*> Params::Message::all(std::string_view name) const {
  std::vector<const Field*> found;
  for (const Field& field : fields) {
    if (field.name == name) found.push_back(&field);
  }
  return found;
}

Params::Message& Params::Message::ensure(const std::string& name, const Location& place) {
  if (find(name) == nullptr) fields.push_back(prototxt::make_field(name, {.at = place}));
  return *find(name)->message;
}

std::vector<Field> Params::Message::take(std::string_view name) {
  const auto first = std::stable_partition(fields.begin(), fields.end(),
                                           [&](const Field& field) { return field.name != name; });
  std::vector<Field> taken(std::make_move_iterator(first), std::make_move_iterator(fields.end()));
  fields.erase(first, fields.end());
  return taken;
}

}  // namespace lungo
