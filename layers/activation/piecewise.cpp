// The activations that are made of straight lines, other than ReLU.
#include <cmath>

#include "device/elementwise.hpp"
#include "layers/activation/pointwise.hpp"

namespace lungo {
namespace {

struct AbsVal {
  LUNGO_KERNEL float operator()(float x) const { return std::abs(x); }
  LUNGO_KERNEL float slope_at_input(float x) const { return x > 0 ? 1.0F : (x < 0 ? -1.0F : 0.0F); }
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
  LUNGO_KERNEL float operator()(float x) const { return x < least ? least : (x > most ? most : x); }
  LUNGO_KERNEL float slope_at_input(float x) const { return x >= least && x <= most ? 1 : 0; }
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

struct Relu6 {
  explicit Relu6(const Params& layer)
      : slope(layer.child("relu6_param").get<float>("negative_slope")) {
    if (!(slope >= 0)) {
      throw Error(layer.child("relu6_param").where("negative_slope"),
                  "its `negative_slope` is below 0", "use a ReLU and then a Clip");
    }
  }
  LUNGO_KERNEL float operator()(float x) const { return x > 6 ? 6 : rectify(x, slope); }
  LUNGO_KERNEL float slope_at_output(float y) const {
    return y >= 6 ? 0 : rectify_gradient(1, y, slope);
  }
  Wire to_onnx(const Wire& x) const {
    if (slope == 0) return clip(x, 0, 6);
    return op("Min", {op("LeakyRelu", {x}, {{"alpha", slope}}), x.builder->scalar(6)});
  }

  float slope;
};
const RegisterPointwise<Relu6> kRelu6(
    {.name = "ReLU6",
     .summary = "A ReLU whose values stop at 6.",
     .options = {"relu6_param"},
     .schema = R"(
  optional float negative_slope = 1 [default = 0];  // Multiplies negative values.
  optional Engine engine = 2 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {separated({2, 5, 3, 5})});
       c.add("leaky", "negative_slope: 0.1", {separated({10, 15})});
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
