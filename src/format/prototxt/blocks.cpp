#include "format/prototxt/blocks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "base/text.hpp"

namespace lungo::prototxt {
namespace {

void require_only(const Message& message, const std::vector<std::string>& allowed,
                  std::string_view what) {
  for (const Field& field : message.fields) {
    if (std::find(allowed.begin(), allowed.end(), field.name) != allowed.end()) continue;
    throw Error(field.name_at, fmt::format("{} has no field `{}`", what, field.name),
                suggest(field.name, allowed, "it takes " + quoted_list(allowed, "and")));
  }
}

void refuse_built_ins(const Message& block) {
  for (const Field* group : block.all("var")) {
    for (const Field& variable : group->as_message().fields) {
      if (!is_built_in(variable.name)) continue;
      throw Error(variable.name_at,
                  fmt::format("every block has a variable `{}` already", variable.name),
                  "choose another name");
    }
  }
}

void bind_arguments(Scope& scope, const Message& use) {
  for (auto& [name, items] : variables_in(use, "with")) {
    if (!scope.has(name)) {
      const std::vector<std::string> names = scope.names();
      throw Error(items[0].name_at,
                  fmt::format("block `{}` has no variable `{}`", use.find("type")->text, name),
                  suggest(name, names,
                          names.empty() ? "declare it in the block, with `var`"
                                        : "it has " + quoted_list(names, "and")));
    }
    scope.set(name, std::move(items));
  }
}

void bind_blobs(Scope& scope, const Message& use, const std::string& side) {
  const std::vector<const Field*> blobs = use.all(side);
  for (std::size_t i = 0; i < blobs.size(); ++i) {
    if (blobs[i]->message) throw Error({blobs[i]->wrong_sort()});
    scope.set(side + std::to_string(i), {*blobs[i]});
  }
  if (!blobs.empty()) scope.set(side, {*blobs[0]});
}

}  // namespace

Blocks blocks_of(const Message& owner) {
  Blocks blocks;
  for (const Field* field : owner.all("block")) {
    const Message& block = field->as_message();
    require_only(block, {"type", "var", "layer"}, "a block");
    refuse_built_ins(block);
    const Field* type = block.single("type");
    if (type == nullptr || type->as_text().empty()) {
      throw Error(block.at, "this block has no `type`", "add the name that layers will use it by");
    }
    if (const auto [first, is_new] = blocks.emplace(type->text, &block); !is_new) {
      throw Error(
          {given_twice(fmt::format("block `{}`", type->text), first->second->at, block.at)});
    }
  }
  return blocks;
}

std::vector<std::string> names_of(const Blocks& blocks) {
  std::vector<std::string> names;
  for (const auto& [name, block] : blocks) names.push_back(name);
  return names;
}

void bind_variables(Scope& scope, const Message& block, const Message& use, int index) {
  static const std::vector<std::string> kFieldsOfUse = {
      "name", "type", "bottom", "top", "with", "repeat", "if", "include", "exclude"};
  require_only(use, kFieldsOfUse, "a layer that uses a block");
  const Field* name = use.single("name");
  if (name == nullptr || name->as_text().empty()) {
    throw Error(use.at, "a layer that uses a block needs a `name`",
                "the block's layers are named after it");
  }
  scope.declare(block);
  bind_arguments(scope, use);
  scope.set("name", {*name});
  scope.set("index", {make_field("index", Kind::kNumber, std::to_string(index), use.at)});
  bind_blobs(scope, use, "bottom");
  bind_blobs(scope, use, "top");
  scope.settle();
}

}  // namespace lungo::prototxt
