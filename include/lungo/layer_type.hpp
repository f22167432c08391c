// How a layer's file makes its type known.
#pragma once

#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "lungo/version.hpp"

namespace lungo {

class Layer;
struct LayerSpec;

/// How many bottoms or tops a layer takes.
struct Arity {
  static constexpr int kAny = std::numeric_limits<int>::max();
  int least = 1;
  int most = least;
};

struct LayerType {
  std::string name;
  std::string summary;
  Arity inputs;
  Arity outputs;
  std::vector<std::string> options;  ///< The `..._param` fields that it reads.
  /// For a plugin's own field, which is the first of `options`: what its message holds, in
  /// protobuf's language, as in "optional float gamma = 1 [default = 2];".
  std::string schema;
};

namespace detail {
// Its signature never changes, so that a plugin of any version can be told that it does not fit.
void register_layer(const char* version, const LayerType& type,
                    std::unique_ptr<Layer> (*create)(const LayerSpec&));
}  // namespace detail

/// A layer's file defines one of these at namespace scope.
template <typename L>
struct RegisterLayer {
  explicit RegisterLayer(const LayerType& type) {
    detail::register_layer(LUNGO_VERSION, type, create);
  }

 private:
  static std::unique_ptr<Layer> create(const LayerSpec& spec) {
    if constexpr (std::is_constructible_v<L, const LayerSpec&>) {
      return std::make_unique<L>(spec);
    } else {
      return std::make_unique<L>();
    }
  }
};

}  // namespace lungo
