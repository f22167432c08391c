// Powers and logarithms of `scale * x + shift`.
#include <cmath>

#include "layers/activation/pointwise.hpp"

namespace lungo {
namespace {

struct Line {
  explicit Line(const Params& params)
      : scale(params.get<float>("scale")), shift(params.get<float>("shift")) {}
  constexpr float operator()(float x) const { return scale * x + shift; }
  Wire operator()(const Wire& x) const { return x * scale + shift; }

  float scale;
  float shift;
};

float log_of_base(const Params& params) {
  const auto base = params.get<float>("base");
  if (base == -1) return 1;
  if (!(base > 0 && std::isfinite(base))) {
    throw Error(params.where("base"), "its `base` is not a positive number",
                "make it more than 0, or leave it out for e");
  }
  return std::log(base);
}

struct Exp {
  explicit Exp(const Params& layer)
      : line(layer.child("exp_param")), log_base(log_of_base(layer.child("exp_param"))) {}
  LUNGO_KERNEL float operator()(float x) const { return std::exp(log_base * line(x)); }
  LUNGO_KERNEL float derivative_at_output(float y) const { return y * log_base * line.scale; }
  Wire to_onnx(const Wire& x) const { return op("Exp", {line(x) * log_base}); }

  Line line;
  float log_base;
};
const RegisterPointwise<Exp> kExp(
    {.name = "Exp",
     .summary = "Raises `base`, which is e by default, to the power `scale` * x + `shift`.",
     .options = {"exp_param"},
     .schema = R"(
  optional float base = 1 [default = -1];  // Above 0, or -1 for e.
  optional float scale = 2 [default = 1];  // Multiplies x.
  optional float shift = 3 [default = 0];  // Is then added.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {normal({2, 3, 3, 5})});
       c.add("options", "base: 2 scale: -0.7 shift: 1.5", {normal({3, 19})});
     }});

struct Log {
  explicit Log(const Params& layer)
      : line(layer.child("log_param")), log_base(log_of_base(layer.child("log_param"))) {
    if (log_base == 0) {
      throw Error(layer.child("log_param").where("base"), "there is no logarithm to the base 1",
                  "choose another `base`, or leave it out for e");
    }
  }
  LUNGO_KERNEL float operator()(float x) const { return std::log(line(x)) / log_base; }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    return line.scale / (line(x) * log_base);
  }
  Wire to_onnx(const Wire& x) const { return op("Log", {line(x)}) * (1 / log_base); }

  Line line;
  float log_base;
};
const RegisterPointwise<Log> kLog(
    {.name = "Log",
     .summary = "The logarithm of `scale` * x + `shift`, to a `base` that is e by default.",
     .options = {"log_param"},
     .schema = R"(
  optional float base = 1 [default = -1];  // Above 0, or -1 for e.
  optional float scale = 2 [default = 1];  // Multiplies x.
  optional float shift = 3 [default = 0];  // Is then added.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {positive({2, 3, 3, 5})});
       c.add("options", "base: 10 scale: -2 shift: 4.5", {positive({3, 19})});
     }});

struct Power {
  explicit Power(const Params& layer)
      : line(layer.child("power_param")), power(layer.child("power_param").get<float>("power")) {}
  LUNGO_KERNEL float operator()(float x) const { return raise(line(x), power); }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    const float factor = power * line.scale;
    return factor == 0 ? 0 : factor * raise(line(x), power - 1);
  }
  Wire to_onnx(const Wire& x) const {
    return power == 1 ? line(x) : op("Pow", {line(x), x.builder->scalar(power)});
  }
  // Most nets use this layer only to scale or to square.
  LUNGO_KERNEL static float raise(float base, float exponent) {
    if (exponent == 0) return 1;
    if (exponent == 1) return base;
    return exponent == 2 ? base * base : std::pow(base, exponent);
  }

  Line line;
  float power;
};
const RegisterPointwise<Power> kPower(
    {.name = "Power",
     .summary = "Raises `scale` * x + `shift` to `power`.",
     .options = {"power_param"},
     .schema = R"(
  optional float power = 1 [default = 1];  // The exponent.
  optional float scale = 2 [default = 1];  // Multiplies x.
  optional float shift = 3 [default = 0];  // Is then added.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {normal({2, 3, 3, 5})});
       c.add("line", "scale: -2 shift: 0.5", {normal({3, 19})});
       c.add("square", "power: 2 scale: 0.5 shift: -1", {normal({3, 19})});
       c.add("cube", "power: 3 scale: 0.5", {normal({3, 19})});
       c.add("root", "power: -0.4 scale: 2 shift: 0.3", {positive({2, 3, 2, 2})});
       c.add("zeroth", "power: 0", {normal({3, 7})});
       c.add("constant", "power: 1.5 scale: 0 shift: 2", {normal({3, 7})});
     }});

}  // namespace
}  // namespace lungo
