// A `torch.nn.Module` in a pickle.
#pragma once

#include <optional>

#include "format/pytorch/pickle.hpp"
#include "lungo/error.hpp"

namespace lungo::pytorch {

constexpr const char* kWriteItYourself =
    "write this net as prototxt, and load the file into it with `--weights`";

/// It borrows the pickle and the path. What reads an attribute throws Error if it is absent or of
/// another type.
class Module {
 public:
  static constexpr int kMostDepth = 32;
  static constexpr Index kMostParts = 100'000;  ///< Modules and tensors.

  /// Nothing, unless the value is a module. Throws Error if it has more modules in it, or deeper
  /// ones, than the limits.
  static std::optional<Module> root(const Pickled* value, const std::string& path);

  /// As in a `state_dict`: "model.2.cv1".
  const std::string& name() const { return name_; }
  /// With its Python module: "torch.nn.modules.conv.Conv2d".
  std::string full_type() const { return std::string(value_->callee()); }
  std::string type() const { return full_type().substr(full_type().rfind('.') + 1); }

  std::vector<Module> children() const;
  std::optional<Module> find_child(const std::string& key) const;
  Module child(const std::string& key) const;

  const Pickled* attribute(std::string_view key) const { return value_->find(key); }
  /// Also of a truth value, or of a tuple whose items are equal.
  Index integer(std::string_view key, std::optional<Index> otherwise = {}) const;
  double real(std::string_view key) const;
  /// Its own parameters and buffers.
  std::vector<Pickled::Entry> tensors() const;
  const Pickled* parameter(std::string_view key) const;

  /// `what` completes a sentence about it.
  Error fault(const std::string& what, const std::string& help) const;
  Error damaged(std::string_view key) const;

 private:
  Module(const Pickled& value, std::string name, const std::string& path)
      : value_(&value), name_(std::move(name)), path_(&path) {}
  void require_within_limits(int depth, Index& seen) const;

  const Pickled* value_;
  std::string name_;
  const std::string* path_;
};

}  // namespace lungo::pytorch
