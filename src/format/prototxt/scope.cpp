#include "format/prototxt/scope.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/files.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/prototxt/arithmetic.hpp"

namespace lungo::prototxt {
namespace {

constexpr std::size_t kExpressionBytesPerValue = 8;

bool is_numbered(std::string_view name, std::string_view stem) {
  return name.starts_with(stem) &&
         name.find_first_not_of("0123456789", stem.size()) == std::string_view::npos;
}

}  // namespace

bool is_built_in(std::string_view name) {
  return name == "name" || name == "index" || is_numbered(name, "bottom") ||
         is_numbered(name, "top");
}

std::map<std::string, Items> variables_in(const Message& owner, std::string_view group) {
  std::map<std::string, Items> variables;
  for (const Field* each : owner.all(group)) {
    for (const Field& item : each->as_message().fields) {
      if (item.message) throw Error({item.wrong_sort()});
      Items& items = variables[item.name];
      // The items of one list share the name that stands before it.
      if (!items.empty() && items[0].name_at != item.name_at)
        throw Error({given_twice(fmt::format("variable `{}`", item.name), items[0].at, item.at)});
      items.push_back(item);
    }
  }
  return variables;
}

void Scope::declare(const Message& owner) {
  for (auto& [name, items] : variables_in(owner, "var")) {
    for (const Field& item : items) budget_.spend_field(item);
    variables_[name] = {std::move(items)};
  }
}

void Scope::set(const std::string& name, Items value) {
  variables_.insert_or_assign(name, Variable{std::move(value), State::kFinal});
}

void Scope::settle() {
  for (auto& [name, variable] : variables_) value_of(variable, 0);
}

std::vector<std::string> Scope::names() const {
  std::vector<std::string> result;
  for (const auto& [name, variable] : variables_) result.push_back(name);
  return result;
}

void Scope::fill(const Field& field, std::vector<Field>& filled, int depth) {
  budget_.spend_field(field);
  if (field.message) {
    Message message{.at = field.at};
    message.fields.reserve(field.message->fields.size());
    for (const Field& inner : field.message->fields) fill(inner, message.fields);
    filled.push_back(make_field(field.name, std::move(message)));
  } else if (field.kind == Kind::kString && field.text.find("${") != std::string::npos) {
    fill_string(field, filled, depth);
  } else {
    filled.push_back(field);
  }
}

void Scope::fill_string(Field field, std::vector<Field>& filled, int depth) {
  const LookUp items_of = [&](std::string_view name, int inner_depth) {
    return std::span(look_up(name, field.at, inner_depth));
  };
  const std::string written = std::exchange(field.text, {});
  field.kind = Kind::kComputed;
  for (std::string_view rest = written; !rest.empty();) {
    if (!rest.starts_with("${")) {
      const bool is_escape = rest.starts_with("$${");
      field.text += is_escape ? "${" : rest.substr(0, 1);
      rest.remove_prefix(is_escape ? 3 : 1);
    } else {
      const std::size_t end = rest.find('}');
      if (end == std::string_view::npos) {
        throw Error(field.at, "this `${` has no `}`", "add it, or write `$${` to keep the text");
      }
      const std::string_view expression = trimmed(rest.substr(2, end - 2));
      budget_.spend_values(1 + end / kExpressionBytesPerValue, field.at);
      rest.remove_prefix(end + 1);
      const Items items = calculate(expression, items_of, budget_, field.at, depth);
      if (items.size() > 1 && end + 1 < written.size()) {
        throw Error(field.at,
                    fmt::format("`{}` is a list, and cannot be joined to text", expression),
                    "pick an item with `[ ]`, or write nothing beside the `${ }`");
      }
      if (items.size() > kMaxListItems) {
        throw Error(field.at, fmt::format("this list is past the limit of {} items", kMaxListItems),
                    "check the variables in it");
      }
      for (const Field& item : items) {
        if (&item != items.data()) {
          filled.push_back(field);
          field.text.clear();
          budget_.spend_field(field);
        }
        if (field.text.empty() && item.at) field.origin = item.origin ? item.origin : item.at.file;
        budget_.spend_bytes(item.text.size(), field.at);
        field.text += item.text;
      }
    }
    if (field.text.size() > kMaxComputedBytes) {
      throw Error(field.at,
                  fmt::format("this string grows past the limit of {} bytes", kMaxComputedBytes),
                  "check the variables in it");
    }
  }
  filled.push_back(std::move(field));
}

const Items& Scope::value_of(Variable& variable, int depth) {
  if (variable.state == State::kDeclared) {
    require_depth(depth, "variables", variable.value[0].at);
    variable.state = State::kInProgress;
    for (const Field& item : std::exchange(variable.value, {}))
      fill(item, variable.value, depth + 1);
    variable.state = State::kFinal;
  }
  return variable.value;
}

const Items& Scope::look_up(std::string_view name, const Location& at, int depth) {
  bool circular = false;
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->variables_.find(name);
    if (found == scope->variables_.end()) continue;
    // A block's `var { batch: "${batch}" }` means the file's `batch`.
    circular = found->second.state == State::kInProgress;
    if (!circular) return scope->value_of(found->second, depth);
  }
  if (circular) {
    throw Error(at, fmt::format("variable `{}` depends on itself", name), "give it a plain value");
  }
  if (name != "here" && name != "true" && name != "false") throw unknown(name, at);
  const std::string text = name == "here" ? parent_folder(at.file->path) : std::string(name);
  return constants_.try_emplace(text, 1, Field{.text = text}).first->second;
}

Error Scope::unknown(std::string_view name, const Location& at) const {
  std::vector<std::string> known;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const auto& [other, variable] : scope->variables_) known.push_back(other);
  }
  const std::string message = fmt::format("there is no variable `{}`", name);
  if (is_built_in(name)) {
    return {at, message,
            name == "index" ? "it exists in a block, and in the fields other than `if` of a layer "
                              "that has `repeat`; to choose among the copies, repeat a block"
                            : "it exists in a block, when the layer that uses the block gives it"};
  }
  return {
      at, message,
      suggest(name, known,
              fmt::format(
                  "declare it with `var {{ {0}: VALUE }}`, or write `$${{{0}}}` to keep the text",
                  name))};
}

}  // namespace lungo::prototxt
