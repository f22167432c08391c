// The activations that fuse into other layers. Each is written once: the compilers make the CPU's
// vector code and the GPU's of it, so it has no branch that a select cannot say.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <variant>

#include "lungo/host_device.hpp"

namespace lungo {
namespace activations {

/// NaN passes through.
LUNGO_KERNEL float clip(float x, float least, float most) {
  return x < least ? least : (x > most ? most : x);
}

/// e^x to a relative 3e-7. The CPU's std::exp is a call, which keeps a loop from being vectorised.
LUNGO_KERNEL float exp(float x) {
#ifdef __CUDA_ARCH__
  return expf(x);
#else
  constexpr float kMost = 87;            // Further out, results would be denormal.
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the last bits.
  const float rounded = x * 1.44269504F + kRounder;
  const float twos = rounded - kRounder;
  const float r = x - twos * 0.693145752F - twos * 1.4286068e-06F;  // log(2), in two parts.
  const float tail = 0.49999232F + r * (0.16667115F + r * (0.04189009F + r * 0.00831244F));
  const float power = std::bit_cast<float>((std::bit_cast<std::uint32_t>(rounded) + 127) << 23);
  const float result = (1 + r + r * r * tail) * power;
  return x < -kMost ? 0 : (x > kMost ? INFINITY : result);
#endif
}

LUNGO_KERNEL float sigmoid(float x) {
  return 1 / (1 + exp(-x));
}

/// 1 + e^x in half the instructions of `exp`. It loses a NaN, so x itself must be a factor too.
LUNGO_KERNEL float one_plus_exp(float x) {
#ifdef __CUDA_ARCH__
  return 1 + expf(x);
#else
  constexpr float kRounder = 0x1.8p23F + 127;  // As there, with the bias of an exponent.
  // Floats of one sign are ordered as their bits are, whose minimum takes no branch. At these
  // bounds the result is infinite, and 1.
  const auto below = std::min(std::bit_cast<std::int32_t>(x), std::bit_cast<std::int32_t>(88.7F));
  const auto bounded = std::bit_cast<float>(
      std::min(std::bit_cast<std::uint32_t>(below), std::bit_cast<std::uint32_t>(-40.F)));
  const float rounded = bounded * 1.44269504F + kRounder;
  const float f = bounded * 1.44269504F - (rounded - kRounder);
  const float tail = 0.24022282F + f * (0.05550560F + f * (0.00966970F + f * 0.00133001F));
  const float power = std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) << 23);
  return (1 + f * (0.69314718F + f * tail)) * power + 1;
#endif
}

/// log(1 + e^x), finite for every finite x.
LUNGO_KERNEL float softplus(float x) {
  return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
}

/// Within 5e-7, by formula 7.1.26 of Abramowitz and Stegun.
LUNGO_KERNEL float erf(float x) {
  const float t = 1 / (1 + 0.3275911F * std::abs(x));
  const float late = 1.421413741F + t * (-1.453152027F + t * 1.061405429F);
  const float rest = t * (0.254829592F + t * (-0.284496736F + t * late)) * exp(-x * x);
  return x < 0 ? rest - 1 : 1 - rest;
}

// A definition is a plain struct with the function and its derivative. `derivative_at_output` is
// the better form, since training then needs no input. One with a `kName` is also a layer of that
// name, which is exported to ONNX by running the function on wires.

struct Identity {
  LUNGO_KERNEL float operator()(float x) const { return x; }
  LUNGO_KERNEL float derivative_at_output(float /*y*/) const { return 1; }
};

/// Leaky with a slope above 0. Below 0, the output no longer shows the input's sign.
struct Relu {
  LUNGO_KERNEL float operator()(float x) const { return x > 0 ? x : slope * x; }
  LUNGO_KERNEL float derivative_at_output(float y) const { return y > 0 ? 1 : slope; }
  float slope = 0;
};

struct Relu6 {
  LUNGO_KERNEL float operator()(float x) const { return x > 6 ? 6 : Relu{slope}(x); }
  LUNGO_KERNEL float derivative_at_output(float y) const { return y >= 6 ? 0 : y > 0 ? 1 : slope; }
  float slope = 0;
};

struct Sigmoid {
  LUNGO_KERNEL float operator()(float x) const { return sigmoid(x); }
  LUNGO_KERNEL float derivative_at_output(float y) const { return y * (1 - y); }
};

struct Swish {
  static constexpr const char* kName = "SiLU";
  static constexpr const char* kSummary = "Computes x * sigmoid(x).";
  LUNGO_KERNEL float operator()(float x) const { return x / one_plus_exp(-beta * x); }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    const float gate = 1 / one_plus_exp(-beta * x);
    return gate + beta * x * gate * (1 - gate);
  }
  float beta = 1;
};

struct Mish {
  LUNGO_KERNEL float operator()(float x) const { return x * gate_at(x); }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    const float gate = gate_at(x);
    return gate + x * (1 - gate * gate) * sigmoid(x);
  }
  // tanh(softplus(x)) with one exponential. From 20 on, it is 1 in float32.
  LUNGO_KERNEL static float gate_at(float x) {
    const float power = exp(x);
    const float product = power * (power + 2);
    return x > 20 ? 1 : product / (product + 2);
  }
};

struct HardSwish {
  static constexpr const char* kName = "HardSwish";
  static constexpr const char* kSummary = "Computes x * min(max(x / 6 + 1 / 2, 0), 1).";
  template <typename T>
  LUNGO_KERNEL T operator()(T x) const {
    return x * clip(x * (1.0F / 6) + 0.5F, 0, 1);
  }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    return x <= -3 ? 0 : (x >= 3 ? 1 : x * (1.0F / 3) + 0.5F);
  }
};

struct HardSigmoid {
  static constexpr const char* kName = "HardSigmoid";
  static constexpr const char* kSummary = "Computes min(max(x / 6 + 1 / 2, 0), 1).";
  template <typename T>
  LUNGO_KERNEL T operator()(T x) const {
    return clip(x * (1.0F / 6) + 0.5F, 0, 1);
  }
  LUNGO_KERNEL float derivative_at_output(float y) const { return y > 0 && y < 1 ? 1.0F / 6 : 0; }
};

struct Gelu {
  static constexpr const char* kName = "GELU";
  static constexpr const char* kSummary = "Computes x * (1 + erf(x / sqrt(2))) / 2.";
  template <typename T>
  LUNGO_KERNEL T operator()(T x) const {
    return x * (erf(x * 0.70710678F) + 1) * 0.5F;
  }
  LUNGO_KERNEL float derivative_at_input(float x) const {
    return (erf(x * 0.70710678F) + 1) * 0.5F + x * 0.39894228F * exp(-0.5F * x * x);
  }
};

using Any = std::variant<Identity, Relu, Relu6, Sigmoid, Swish, Mish, HardSwish, HardSigmoid, Gelu>;

/// One of each, with its usual parameters.
inline auto each() {
  return []<typename... Functions>(const std::variant<Functions...>&) {
    return std::array{Any(Functions())...};
  }(Any());
}

template <typename Function>
concept DerivableAtOutput = requires(Function function) {
  function.derivative_at_output(0.0F);
};
template <typename Function>
concept DerivableAtInput = requires(Function function) {
  function.derivative_at_input(0.0F);
};

/// At the output if the function allows that, and otherwise at the input.
template <typename Function>
LUNGO_KERNEL float derivative(const Function& function, float value) {
  if constexpr (DerivableAtOutput<Function>) {
    return function.derivative_at_output(value);
  } else {
    return function.derivative_at_input(value);
  }
}

inline float value_at(const Any& activation, float x) {
  return std::visit([&](const auto& function) { return function(x); }, activation);
}

/// Whether `derivative` takes the input.
inline bool needs_input(const Any& activation) {
  if (const auto* relu = std::get_if<Relu>(&activation)) return relu->slope < 0;
  return std::visit([]<typename F>(const F&) { return !DerivableAtOutput<F>; }, activation);
}

inline bool is_identity(const Any& activation) {
  return std::holds_alternative<Identity>(activation);
}

}  // namespace activations

using Activation = activations::Any;

}  // namespace lungo
