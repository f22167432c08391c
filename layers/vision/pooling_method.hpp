// The `pool` of a Pooling or an SPP layer.
#pragma once

#include "device/pooling.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

class PoolingMethod {
 public:
  PoolingMethod(const Params& params, Phase phase) {
    const auto name = params.get<std::string>("pool");
    if (name == "AVE") kind_ = Kind::kAverage;
    if (name == "STOCHASTIC") kind_ = phase == Phase::kTrain ? Kind::kSample : Kind::kExpectation;
  }

  /// Throws Error for a shape that no method can pool.
  static void require_poolable(const Shape& input) {
    if (input.rank() != 4 || input.count(2) == 0 || input.count(2) > INT32_MAX) {
      throw Error("it pools batches of images, with 4 axes and from 1 to 2^31 pixels",
                  "check which blob it reads, or reshape that first");
    }
  }

  bool is_max() const { return kind_ == Kind::kMax; }
  bool is_stochastic() const { return kind_ == Kind::kSample || kind_ == Kind::kExpectation; }
  /// What to save for this many outputs: a Choice for each, or nothing.
  Index saved_floats(Index outputs) const { return chooses() ? outputs : 0; }
  std::vector<int> inputs_of_backward() const {
    return kind_ == Kind::kExpectation ? std::vector{0} : std::vector<int>{};
  }
  static Choice* choices_in(const Tensor& saved) { return reinterpret_cast<Choice*>(saved.data); }

  void forward(Device& device, const Pooling& pooling, ConstValues x, Random random,
               MutableValues y, const Tensor& saved) const {
    switch (kind_) {
      case Kind::kMax:
        return pool_max(device, pooling, x, y, choices_in(saved));
      case Kind::kAverage:
        return pool_average(device, pooling, x, y);
      case Kind::kSample:
        return pool_sample(device, pooling, x, random, y, choices_in(saved));
      case Kind::kExpectation:
        return pool_expectation(device, pooling, x, y);
    }
  }

  void backward(Device& device, const Pooling& pooling, ConstValues x, ConstValues dy,
                const Tensor& saved, MutableValues dx) const {
    if (chooses()) return pool_choice_backward(device, pooling, dy, choices_in(saved), dx);
    if (kind_ == Kind::kAverage) return pool_average_backward(device, pooling, dy, dx);
    pool_expectation_backward(device, pooling, x, dy, dx);
  }

 private:
  enum class Kind { kMax, kAverage, kSample, kExpectation };

  bool chooses() const { return kind_ == Kind::kMax || kind_ == Kind::kSample; }

  Kind kind_ = Kind::kMax;
};

}  // namespace lungo
