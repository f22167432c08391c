// Runs a small net forward and backward on seeded inputs, weights and output gradients.
#pragma once

#include <map>
#include <set>

#include "layer/registry.hpp"
#include "runtime/model.hpp"
#include "verify/draw.hpp"

namespace lungo::verify {

/// By name: a blob ("x0"), a layer's weight ("conv[1]"), or the gradient of either.
using Arrays = std::map<std::string, Array>;
std::string gradient_name(const std::string& name);

/// A net to try.
struct Specimen {
  std::vector<Draw> inputs;  ///< The blobs x0, x1 and so on.
  std::string layers;        ///< Prototxt. A weight is seeded unless `blobs` gives its values.
  Phase phase = Phase::kTrain;
  bool force_backward = true;
  std::vector<std::string> keep;

  std::string prototxt() const;
};

/// A layer that changes no value, but whose top an optimised net leaves with the channels last.
std::string identity_convolution(const std::string& bottom, const std::string& top, Index channels);

/// The layer alone, named "layer", with the tops y0, y1 and so on. With `channels_last`, an
/// optimised net hands it inputs in that layout if it takes them.
Specimen specimen_of(const LayerCase& layer, bool channels_last = false);

class Trial {
 public:
  /// What is drawn depends on the seed and on names alone, so trials can be compared.
  Trial(const Specimen& specimen, Backend& device, bool optimize, std::uint64_t seed);

  /// The inputs, the seeded weights and the outputs' gradients.
  const Arrays& given() const { return given_; }
  /// Changes an input or a weight, but not `given`.
  void set(const std::string& name, std::span<const float> values);

  /// The outputs. Every pass draws the same random numbers.
  Arrays forward();
  /// The outputs, every gradient, and the statistics. It makes two passes, each in an arena full of
  /// NaN, so that a layer shows it if it adds where it should overwrite, or the reverse.
  Arrays run();

  const Net& net() const { return model_.net(); }

 private:
  void draw_inputs(const std::vector<Draw>& inputs, Random random);
  void draw_weights(Random random, std::set<WeightId> settled);
  void draw_output_gradients(Random random);
  Array download(const Tensor& tensor) const;

  Model model_;
  Arrays given_;
  std::map<std::string, WeightId> weights_;
};

/// A trial's `run`. With `optimize`, it is the layer's channels-last code that runs.
Arrays run_case(const LayerCase& layer, Backend& device, bool optimize, std::uint64_t seed);

}  // namespace lungo::verify
