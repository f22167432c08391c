// How a layer's file makes its type known, with its options, its test cases and its ONNX form.
#pragma once

#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "lungo/version.hpp"

namespace lungo {

class Layer;
struct LayerSpec;
namespace deploy {
class Translation;  // In onnx.hpp.
}
namespace verify {
struct Cases;  // In gradient_check.hpp.
}

/// How many bottoms or tops a layer takes.
struct Arity {
  static constexpr int kAny = std::numeric_limits<int>::max();
  int least = 1;
  int most = least;
};

/// What a type is to `predict`, to scoring and to reports, which read a net before it is built.
enum class LayerRole {
  kOther,
  kInput,           ///< The caller sets its tops, whose shapes are in `input_param`.
  kImageList,       ///< It gives images and labels from the list in `image_data_param`...
  kImageDatabase,   ///< ...or from the LMDB in `data_param`...
  kObjectDatabase,  ///< ...whose images may instead have objects.
  kWritesFiles,     ///< So a model file leaves it out.
  kRunsScript,      ///< So a model file leaves it out if only training needs it.
  kSoftmaxLoss,     ///< A softmax of bottom 0 gives a classifier's probabilities.
  kAccuracy,        ///< It judges a classifier's scores by its labels.
  kVocEvaluator,    ///< Its top is scored over a whole set, by Pascal VOC's rules...
  kCocoEvaluator,   ///< ...or by COCO's. These two are for built-in layers.
};

struct LayerType {
  std::string name;
  std::string summary;
  Arity inputs;
  Arity outputs;
  std::vector<std::string> options;  ///< The `..._param` fields that it reads.
  /// What the first of `options` holds, unless another type says so. It is in protobuf's language,
  /// with each field's meaning as its comment: "optional float gamma = 1;  // The exponent."
  std::string schema;
  int wire_number = 0;       ///< That field's, if it must be fixed and is not in proto/net.proto.
  bool has_gradient = true;  ///< If so, a gradient check that compares nothing fails.
  LayerRole role = LayerRole::kOther;
  void (*cases)(verify::Cases&) = nullptr;  ///< Called only when the layer is to be tested.
  void (*to_onnx)(const Layer&, const deploy::Translation&) = nullptr;  ///< RegisterLayer sets it.
};

namespace detail {
// Its signature never changes, so that a plugin of any version can be told that it does not fit.
void register_layer(const char* version, const LayerType& type,
                    std::unique_ptr<Layer> (*create)(const LayerSpec&));
}  // namespace detail

/// A layer's file defines one of these at namespace scope. The type can be exported to ONNX if the
/// class has a public `void to_onnx(const deploy::Translation&) const`.
template <typename L>
struct RegisterLayer {
  explicit RegisterLayer(LayerType type) {
    if constexpr (requires { &L::to_onnx; }) {
      type.to_onnx = [](const Layer& layer, const deploy::Translation& translation) {
        static_cast<const L&>(layer).to_onnx(translation);
      };
    }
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
