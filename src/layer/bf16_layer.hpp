// How built-in layers take activations, and their gradients, in bf16.
#pragma once

#include "device/precision.hpp"
#include "lungo/layer.hpp"

namespace lungo {

class Bf16Layer {
 public:
  enum class Use {
    kNever,
    kAllAlike,         ///< Its inputs and outputs have one precision.
    kFirstInputApart,  ///< The same, except that input 0 has its own.
  };

  virtual ~Bf16Layer() = default;
  /// The answer holds for every shape that the inputs may take.
  virtual Use bf16_use(Device& device, const Shape& input, Layout layout) const = 0;
  virtual std::unique_ptr<Layer> in_precisions(Precision first_input, Precision others) const = 0;
};

/// For a layer, `Self`, whose tensors all have one precision.
template <typename Self>
class AllAlike : public Bf16Layer {
 public:
  Use bf16_use(Device& /*device*/, const Shape& /*input*/, Layout /*layout*/) const final {
    return takes_bf16() ? Use::kAllAlike : Use::kNever;
  }
  std::unique_ptr<Layer> in_precisions(Precision /*first_input*/, Precision others) const final {
    auto copy = std::make_unique<Self>(static_cast<const Self&>(*this));
    static_cast<AllAlike&>(*copy).precision_ = others;
    return copy;
  }

 protected:
  virtual bool takes_bf16() const { return true; }
  Precision precision() const { return precision_; }

 private:
  Precision precision_ = Precision::kFloat32;
};

}  // namespace lungo
