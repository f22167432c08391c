// The activations that are made of straight lines, and do not fuse.
#include <cmath>

#include "layers/activation/pointwise.hpp"

namespace lungo {
namespace {

struct AbsVal {
  LUNGO_KERNEL float operator()(float x) const { return std::abs(x); }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    return x > 0 ? 1.0F : (x < 0 ? -1.0F : 0.0F);
  }
  static Wire to_onnx(const Wire& x) { return op("Abs", {x}); }
};
const RegisterPointwise<AbsVal> kAbsVal({.name = "AbsVal",
                                         .summary = "Computes the absolute value.",
                                         .cases = [](Cases& c) {
                                           c.add("plain", "", {separated({2, 3, 3, 5})});
                                         }});

struct Clip {
  explicit Clip(const Params& layer)
      : least(layer.child("clip_param").get<float>("min")),
        most(layer.child("clip_param").get<float>("max")) {
    if (!layer.has("clip_param") || !(least <= most)) {
      throw Error(layer.where("clip_param"), "it needs a `min` that is at most its `max`",
                  "write, for example, `clip_param { min: 0 max: 6 }`");
    }
  }
  LUNGO_KERNEL float operator()(float x) const { return activations::clip(x, least, most); }
  LUNGO_KERNEL float derivative_at_input(float x) const { return x >= least && x <= most ? 1 : 0; }
  Wire to_onnx(const Wire& x) const { return clip(x, least, most); }

  float least;
  float most;
};
const RegisterPointwise<Clip> kClip(
    {.name = "Clip",
     .summary = "Limits values to the range from `min` to `max`.",
     .options = {"clip_param"},
     .schema = R"(
  required float min = 1;  // The least value to give.
  required float max = 2;  // The greatest value to give.)",
     .cases = [](Cases& c) {
       c.add("range", "min: -1 max: 2.5", {separated({2, 3, 3, 5})});
     }});

struct Threshold {
  explicit Threshold(const Params& layer)
      : threshold(layer.child("threshold_param").get<float>("threshold")) {}
  LUNGO_KERNEL float operator()(float x) const { return x > threshold ? 1 : 0; }
  Wire to_onnx(const Wire& x) const { return cast(above(x, threshold), deploy::Type::kFloat); }

  float threshold;
};
const RegisterPointwise<Threshold> kThreshold(
    {.name = "Threshold",
     .summary = "Gives 1 above `threshold` and otherwise 0.",
     .options = {"threshold_param"},
     .schema = R"(
  optional float threshold = 1 [default = 0];  // The highest value that gives 0.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("zero", "", {normal({2, 3, 3, 5})});
       c.add("one", "threshold: 1", {labels({3, 19}, 3)});
     }});

}  // namespace
}  // namespace lungo
