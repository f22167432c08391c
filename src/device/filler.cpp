#include "lungo/filler.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "device/elementwise.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void draw_uniform(Index i, Random random, float least, float range, float* y) {
  y[i] = least + range * random.uniform(i);
}

LUNGO_KERNEL void draw_gaussian(Index i, Random random, float mean, float deviation, float* y) {
  y[i] = mean + deviation * random.normal(i);
}

LUNGO_KERNEL void thin_out(Index i, Random random, float kept, float* y) {
  if (random.uniform(i) >= kept) y[i] = 0;
}

LUNGO_KERNEL void draw_unit_row(Index row, Random random, Index length, float* y) {
  float sum = 0;
  for (Index i = row * length; i < (row + 1) * length; ++i) sum += y[i] = 1 - random.uniform(i);
  for (Index i = row * length; i < (row + 1) * length; ++i) y[i] /= sum;
}

// The kernel with which a deconvolution interpolates, for a factor of half its size.
LUNGO_KERNEL void bilinear_tap(Index i, Index size, float* y) {
  const auto factor = static_cast<float>(divide_up(size, 2));
  const float centre = static_cast<float>(size - 1) / 2;
  const float across = std::abs(static_cast<float>(i % size) - centre);
  const float down = std::abs(static_cast<float>(i / size % size) - centre);
  y[i] = (1 - across / factor) * (1 - down / factor);
}

LUNGO_KERNEL void climb_ramp(Index i, float first, float slope, Index period, float* y) {
  y[i] = first + slope * static_cast<float>(i % period);
}

}  // namespace

Filler::Filler(const Params& params) : sparse_(params.get<int>("sparse")), where_(params.where()) {
  // In the order of Kind.
  const std::vector<std::string> names = {"constant", "uniform", "gaussian", "positive_unitball",
                                          "xavier",   "msra",    "bilinear", "ramp"};
  const auto name = params.get<std::string>("type");
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    throw Error(params.where("type"), fmt::format("there is no filler `{}`", name),
                suggest(name, names, "use " + quoted_list(names)));
  }
  kind_ = static_cast<Kind>(found - names.begin());

  if (kind_ == Kind::kConstant || kind_ == Kind::kRamp) offset_ = params.get<float>("value");
  if (kind_ == Kind::kRamp) {
    spread_ = params.get<float>("slope");
    period_ = params.get<Index>("period");
    if (period_ == 0) throw Error(params.where("period"), "`period` is 0", "make it 1 or more");
  }
  if (kind_ == Kind::kUniform) {
    offset_ = params.get<float>("min");
    spread_ = params.get<float>("max") - offset_;
    if (spread_ < 0) throw Error(params.where("min"), "`min` is above `max`", "swap them");
  }
  if (kind_ == Kind::kGaussian) {
    offset_ = params.get<float>("mean");
    spread_ = params.get<float>("std");
    if (spread_ < 0) throw Error(params.where("std"), "`std` is negative", "make it positive");
  } else if (sparse_ >= 0) {
    throw Error(params.where("sparse"), fmt::format("a `{}` filler cannot be sparse", name),
                "remove `sparse`, or use `gaussian`");
  }
  const auto norm = params.get<std::string>("variance_norm");
  if (norm != "FAN_IN") fan_in_share_ = norm == "AVERAGE" ? 0.5F : 0;
}

void Filler::check(const Shape& shape) const {
  if (kind_ == Kind::kBilinear && (shape.rank() != 4 || shape[2] != shape[3])) {
    throw Error(where_, fmt::format("a `bilinear` filler cannot fill shape {}", shape.str()),
                "use it for square kernels only");
  }
}

float Filler::fan(const Shape& shape) const {
  const auto count = static_cast<float>(shape.count());
  const float fan_in = count / static_cast<float>(shape.rank() > 0 ? shape[0] : 1);
  const float fan_out = count / static_cast<float>(shape.rank() > 1 ? shape[1] : 1);
  return fan_in_share_ * fan_in + (1 - fan_in_share_) * fan_out;
}

void Filler::fill(Device& device, const Tensor& tensor, Random random) const {
  const Index count = tensor.count();
  if (count == 0) return;
  const Index rows = tensor.shape.rank() > 0 ? tensor.shape[0] : 1;
  switch (kind_) {
    case Kind::kConstant:
      return lungo::fill(device, count, offset_, tensor.data);
    case Kind::kUniform:
      return parallel_for<draw_uniform>(device, count, random, offset_, spread_, tensor.data);
    case Kind::kGaussian:
      parallel_for<draw_gaussian>(device, count, random, offset_, spread_, tensor.data);
      if (sparse_ < 0) return;
      return parallel_for<thin_out>(device, count, random.fork(0),
                                    static_cast<float>(sparse_) / static_cast<float>(rows),
                                    tensor.data);
    case Kind::kUnitBall:
      return parallel_for<draw_unit_row>(device, Tasks{rows}, random, count / rows, tensor.data);
    case Kind::kXavier: {
      const float limit = std::sqrt(3 / fan(tensor.shape));
      return parallel_for<draw_uniform>(device, count, random, -limit, 2 * limit, tensor.data);
    }
    case Kind::kMsra:
      return parallel_for<draw_gaussian>(device, count, random, 0.0F,
                                         std::sqrt(2 / fan(tensor.shape)), tensor.data);
    case Kind::kBilinear:
      return parallel_for<bilinear_tap>(device, count, tensor.shape[3], tensor.data);
    case Kind::kRamp:
      return parallel_for<climb_ramp>(device, count, offset_, spread_, period_, tensor.data);
  }
}

}  // namespace lungo
