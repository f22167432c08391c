// How a weight gets its first values.
#pragma once

#include "lungo/device.hpp"
#include "lungo/params.hpp"
#include "lungo/random.hpp"

namespace lungo {

class Filler {
 public:
  /// Every value the same.
  explicit Filler(float value = 0) : offset_(value) {}
  /// From a FillerParameter, such as `weight_filler { type: "xavier" }`.
  explicit Filler(const Params& params);

  bool is_constant() const { return kind_ == Kind::kConstant; }
  const Location& where() const { return where_; }

  /// Throws Error if this filler cannot fill such a shape.
  void check(const Shape& shape) const;
  void fill(Device& device, const Tensor& tensor, Random random) const;

 private:
  enum class Kind { kConstant, kUniform, kGaussian, kUnitBall, kXavier, kMsra, kBilinear, kRamp };

  float fan(const Shape& shape) const;

  Kind kind_ = Kind::kConstant;
  float offset_ = 0;  // The constant, the least value or the mean.
  float spread_ = 0;  // The range, the standard deviation or the slope.
  Index period_ = 1;
  int sparse_ = -1;
  float fan_in_share_ = 1;
  Location where_;
};

}  // namespace lungo
