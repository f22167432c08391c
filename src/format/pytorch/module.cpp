#include "format/pytorch/module.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace lungo::pytorch {
namespace {

constexpr std::size_t kLongestModuleName = 256;
constexpr std::size_t kMostAttributes = 1000;

bool is_module(const Pickled* value) {
  return value != nullptr && value->kind == Pickled::Kind::kCall && value->entries.empty() &&
         value->state != nullptr && value->state->entries.size() <= kMostAttributes &&
         value->find("_modules") != nullptr && value->find("_modules")->state == nullptr;
}

}  // namespace

std::optional<Module> Module::root(const Pickled* value, const std::string& path) {
  if (!is_module(value)) return std::nullopt;
  const Module module(*value, "", path);
  Index seen = 0;
  module.require_within_limits(0, seen);
  return module;
}

// Modules may be shared, or hold themselves, so a short pickle can describe an endless tree.
void Module::require_within_limits(int depth, Index& seen) const {
  seen += std::ssize(attribute("_modules")->entries) + std::ssize(tensors());
  if (depth > kMostDepth || seen > kMostParts) {
    throw Error(fmt::format("the model in `{}` has more than {} modules and tensors, or nests "
                            "deeper than {} levels",
                            *path_, kMostParts, kMostDepth),
                "save its `state_dict` alone");
  }
  for (const Module& each : children()) each.require_within_limits(depth + 1, seen);
}

std::vector<Module> Module::children() const {
  std::vector<Module> found;
  for (const auto& [key, value] : attribute("_modules")->entries) {
    if (value->kind == Pickled::Kind::kNone) continue;
    if (!is_module(value) || name_.size() + key->text.size() > kLongestModuleName)
      throw damaged("_modules");
    found.push_back({*value, name_.empty() ? key->text : name_ + "." + key->text, *path_});
  }
  return found;
}

std::optional<Module> Module::find_child(const std::string& key) const {
  const Pickled* value = attribute("_modules")->find(key);
  if (value == nullptr) return std::nullopt;
  return Module(*value, name_.empty() ? key : name_ + "." + key, *path_);
}

Module Module::child(const std::string& key) const {
  if (std::optional<Module> found = find_child(key)) return std::move(*found);
  throw damaged(key);
}

Index Module::integer(std::string_view key, std::optional<Index> otherwise) const {
  constexpr Index kLargest = 1 << 24;
  const Pickled* value = attribute(key);
  if (value == nullptr && otherwise) return *otherwise;
  if (value == nullptr) throw damaged(key);
  const Pickled* first = value->items.empty() ? value : value->items[0];
  if (first->kind != Pickled::Kind::kInteger || first->integer < -kLargest ||
      first->integer > kLargest || value->items.size() > 2)
    throw damaged(key);
  if (!value->items.empty() && value->items.back()->integer != first->integer) {
    throw fault(fmt::format("has a `{}` that differs between height and width", key),
                kWriteItYourself);
  }
  return first->integer;
}

double Module::real(std::string_view key) const {
  const Pickled* value = attribute(key);
  return value != nullptr && value->kind == Pickled::Kind::kReal
             ? value->real
             : static_cast<double>(integer(key));
}

std::vector<Pickled::Entry> Module::tensors() const {
  std::vector<Pickled::Entry> all;
  for (const char* group : {"_parameters", "_buffers"}) {
    if (const Pickled* dict = attribute(group))
      all.insert(all.end(), dict->entries.begin(), dict->entries.end());
  }
  return all;
}

const Pickled* Module::parameter(std::string_view key) const {
  const Pickled* parameters = attribute("_parameters");
  return parameters == nullptr ? nullptr : parameters->find(key);
}

Error Module::fault(const std::string& what, const std::string& help) const {
  return Error(fmt::format("in `{}`, {} ({}) {}", *path_,
                           name_.empty() ? "the model" : "`" + visible(name_) + "`",
                           visible(full_type()), what),
               help);
}

Error Module::damaged(std::string_view key) const {
  return fault(fmt::format("has no `{}` that Lungo can read", key), kWriteItYourself);
}

}  // namespace lungo::pytorch
