// The definitions of the activations, and the types of tensors.
#include <cmath>

#include "device/epilogue.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace activations;

TEST(Activations, TheirElementaryFunctionsAreAsAccurateAsTheySay) {
  for (int step = -8700; step <= 8700; ++step) {
    const float x = static_cast<float>(step) / 100;
    EXPECT_NEAR(activations::exp(x) / std::exp(double{x}), 1, 3e-7) << x;
    EXPECT_NEAR(activations::erf(x), std::erf(double{x}), 5e-7) << x;
  }
}

TEST(Activations, HaveThePapersValues) {
  for (int step = -200; step <= 200; ++step) {
    const double x = step / 8.0;
    const auto expect = [&](const Activation& activation, double y) {
      EXPECT_NEAR(value_at(activation, static_cast<float>(x)), y, 1e-6 * std::max(std::abs(y), 1.0))
          << "activation " << activation.index() << " at " << x;
    };
    expect(Relu{0.25F}, std::max(x, x / 4));
    expect(Relu6(), std::clamp(x, 0.0, 6.0));
    expect(Sigmoid(), 1 / (1 + std::exp(-x)));
    expect(Swish{2}, x / (1 + std::exp(-2 * x)));
    expect(Mish(), x * std::tanh(std::log1p(std::exp(x))));
    expect(HardSwish(), x * std::clamp(x + 3, 0.0, 6.0) / 6);
    expect(Gelu(), x * std::erfc(-x / std::sqrt(2.0)) / 2);
  }
}

TEST(Activations, EachHasItsDerivativeAndPassesOnOnlyANan) {
  constexpr float kStep = 0.02F;
  for (const Activation& activation : each()) {
    SCOPED_TRACE(activation.index());
    const auto derivative_at = [&](float x) {
      const float value = needs_input(activation) ? x : value_at(activation, x);
      return std::visit([&](const auto& f) { return derivative(f, value); }, activation);
    };
    for (int step = -32; step < 32; ++step) {
      const float x = static_cast<float>(step) / 4 + 0.125F;  // Clear of the kinks.
      const float rise = value_at(activation, x + kStep) - value_at(activation, x - kStep);
      EXPECT_NEAR(derivative_at(x), rise / (2 * kStep), 2e-4) << x;
    }
    for (const float far : {-1e30F, -200.0F, -88.5F, 88.5F, 200.0F, 1e30F})
      EXPECT_TRUE(std::isfinite(value_at(activation, far)) && std::isfinite(derivative_at(far)))
          << far;
    EXPECT_TRUE(std::isnan(value_at(activation, NAN)));
  }
}

TEST(Tensor, RefusesToBeTakenForAnotherType) {
  std::array<std::int8_t, 4> bytes{};
  const Tensor quantised{.shape = {4}, .type = DataType::kInt8, .other_data = bytes.data()};
  EXPECT_EQ(quantised.as<std::int8_t>(), bytes.data());
  EXPECT_EQ(quantised.data, nullptr);
  EXPECT_EQ(floats_for(5, quantised.type), 2);
  EXPECT_THROW(quantised.as<float>(), Error);
  EXPECT_THROW(ConstValues(quantised).as<Bf16>(), Error);

  std::array<float, 4> floats{};
  const Tensor plain{floats.data(), {4}};
  EXPECT_THROW(apply_epilogue(*open_cpu({}), {1, 4, 1}, quantised, {.activation = Relu()}, plain),
               Error);
  EXPECT_THROW(apply_epilogue(*open_cpu({}), {1, 4, 1}, quantised, {}, plain), Error);
}

TEST(Tensor, GivesItsStrides) {
  const auto strides = [](const Tensor& t) {
    return Shape{t.stride(0), t.stride(1), t.stride(2), t.stride(3)};
  };
  EXPECT_EQ(strides({.shape = {2, 3, 4, 5}}), (Shape{60, 20, 5, 1}));
  EXPECT_EQ(strides({.shape = {2, 3, 4, 5}, .layout = Layout::kChannelsLast, .gap = 7}),
            (Shape{200, 1, 50, 10}));
}

}  // namespace
}  // namespace lungo::test
