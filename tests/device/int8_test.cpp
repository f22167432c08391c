// Convolutions in int8, under each instruction set, beside the plain path.
#include "device/random_convolutions.hpp"

namespace lungo::test {
namespace {

using namespace verify;

// Whole numbers that differ by their zero point, which the plain path multiplies exactly.
void expect_int8_as_plain(const Convolution& p, int seed, float spread) {
  const Quantization input{0.02F, std::array{0, 37, 128, 255}[seed % 4]};
  Operands given(p, Random(seed));
  for (float& w : given.w) w *= spread;
  Operands whole = given;
  for (float& x : whole.x) x = input.steps_of(x);
  for (Index i = 0; i < p.weight_floats(); ++i)
    whole.w[i] = whole_weight(given.w[i]) * given.scale[i / p.filter_size()] * input.scale;
  const Values expected = forward_of(open_cpu({.optimize = false})->convolver(p), p, whole);

  for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
    SCOPED_TRACE(describe(p) + ", with " + kernels->instruction_set);
    const auto int8 = cpu::make_int8({*kernels, 1 + seed % 3});
    if (int8 == nullptr) continue;
    Values prepared(int8->prepared_floats(p), NAN);
    int8->prepare(p, input,
                  {given.w.data(), given.scale.data(), p.has_bias ? given.bias.data() : nullptr},
                  prepared.data());
    const Index gap = seed % 2 == 0 ? 0 : 5;
    Gapped x(given.x, p.in_channels, gap);
    Gapped y(given.y, p.out_channels, gap);
    Values workspace(int8->workspace_floats(p), NAN);
    int8->forward(p, input, x.values(), prepared.data(), given.epilogue(p, y.values().words()),
                  y.values(), {workspace.data()});
    const Shape shape{std::ssize(expected)};
    EXPECT_TRUE(within(compare({{"y", {shape, expected}}}, {{"y", {shape, y.dense()}}}, 1), 1e-3));
  }
}

// Small weights are summed in runs of 16 bits, and large ones cannot be.
TEST(Convolvers, InInt8MatchThePlainPath) {
  const Family few{nullptr, kFewChannels, {1, 1, 1, 2, 3, 5}, {1, 1, 2, 3}, {1, 2, 7, 16}};
  const Family many{nullptr, {350, 361}, {3}, {1, 2}, {3, 9}};
  for (int seed = 0; seed < 60; ++seed)
    expect_int8_as_plain(random_problem(seed < 2 ? many : few, seed), seed, seed % 3 == 0 ? 60 : 5);
}

TEST(Convolvers, InInt8SaturateOnNoWeightsAndNoInput) {
  constexpr Index kChannels = 64;
  const Convolution p{
      1, kChannels, 1, 1, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {1, 1}, Layout::kChannelsLast};
  const Values x(kChannels, 1e30F);
  const float scale = 1;
  for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
    const auto int8 = cpu::make_int8({*kernels});
    if (int8 == nullptr) continue;
    for (const float weight : {16.F, -16.F, 17.F, -17.F, 64.F, -64.F, 127.F}) {
      const Values filter(kChannels, weight);
      Values prepared(int8->prepared_floats(p));
      Values workspace(int8->workspace_floats(p));
      int8->prepare(p, {}, {filter.data(), &scale}, prepared.data());
      float y = NAN;
      int8->forward(p, {}, x.data(), prepared.data(), {}, &y, {workspace.data()});
      EXPECT_EQ(y, 255 * kChannels * std::min(weight, 64.F)) << kernels->instruction_set;
    }
  }
}

}  // namespace
}  // namespace lungo::test
