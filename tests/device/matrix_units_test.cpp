// The way of bf16 on a CPU with AMX, beside the plain path.
#include "device/cpu/onednn.hpp"
#include "device/random_convolutions.hpp"

namespace lungo::test {
namespace {

using namespace verify;

// Any CPU takes the way, and one with AMX also its products. Their sums are rounded to bf16.
TEST(Convolvers, OnMatrixUnitsMatchThePlainPath) {
  const auto plain = open_cpu({.optimize = false});
  const Family family{nullptr, {3, 8, 17, 64, 70}, {1, 1, 3, 3, 5}, {1, 1, 2}, {1, 7, 16}};
  for (const bool emulated : {true, false}) {
    if (!emulated && !onednn_has_amx()) continue;
    const auto device = open_cpu({.bf16 = true, .emulate_amx = emulated});
    const auto near = [&](const Values& expected, const Values& found) {
      const Shape shape{std::ssize(expected)};
      return within(compare({{"values", {shape, expected}}}, {{"values", {shape, found}}}),
                    emulated ? 1e-4 : 6e-2);
    };
    for (int seed = 0; seed < 40; ++seed) {
      Convolution p = random_problem(family, seed);
      SCOPED_TRACE(describe(p));
      Operands given(p, Random(seed));
      p.activation = given.activation;
      Convolver& convolver = device->convolver(p);
      ASSERT_STREQ(convolver.name(), onednn_can_compute(p) ? "oneDNN" : "im2col");
      const Computed expected = compute(plain->convolver(p), p, given);
      const Computed found = compute(convolver, p, given);
      EXPECT_TRUE(near(expected.y, found.y));
      EXPECT_TRUE(near(expected.dx, found.dx));
      EXPECT_TRUE(near(expected.dw, found.dw));
      if (!onednn_can_compute(p)) continue;

      p.prepared_filters = true;
      Values prepared(convolver.prepared_floats(p), NAN);
      convolver.prepare(p, given.w.data(), prepared.data());
      given.w = prepared;
      EXPECT_TRUE(near(expected.y, forward_of(convolver, p, given)));
    }
  }
}

TEST(Convolvers, KeepWindowsOfPaddingAloneFromOnednn) {
  const auto takes = [](Index input, Index kernel, Index pad, Index dilation) {
    return onednn_can_compute({.batch = 1,
                               .in_channels = 8,
                               .out_channels = 8,
                               .input = {9, input},
                               .output = {9, input + 2 * pad - (kernel - 1) * dilation},
                               .kernel = {1, kernel},
                               .stride = {1, 1},
                               .pad = {0, pad},
                               .dilation = {1, dilation},
                               .layout = Layout::kChannelsLast});
  };
  EXPECT_TRUE(takes(5, 3, 2, 1));
  EXPECT_FALSE(takes(5, 3, 3, 1));
  EXPECT_FALSE(takes(5, 1, 1, 1));
  EXPECT_TRUE(takes(2, 3, 6, 6));
  EXPECT_TRUE(takes(4, 2, 2, 4));
  EXPECT_FALSE(takes(3, 2, 2, 4)) << "the middle window's taps lie on either side of the input";
}

TEST(Convolvers, OnMatrixUnitsAddAnAddendThatLiesInTheResult) {
  const Family family{nullptr, {8, 24}, {1, 3}, {1}, {7}};
  for (int seed = 0; seed < 8; ++seed) {
    Convolution p = random_problem(family, seed);
    p.has_addend = true;
    const Operands given(p, Random(seed));
    const Values expected = forward_of(open_cpu({.optimize = false})->convolver(p), p, given);
    p.activation = given.activation;
    p.output_type = seed % 2 == 0 ? DataType::kFloat32 : DataType::kBf16;
    const auto device = open_cpu({.bf16 = true, .emulate_amx = seed < 4 || !onednn_has_amx()});
    Convolver& convolver = device->convolver(p);
    Values y = stored_in(p.output_type, given.y);
    with_workspace(convolver, p, Direction::kForward, [&](const Tensor& workspace) {
      convolver.forward(p, given.x.data(), given.w.data(), given.epilogue(p, y.data()),
                        {y.data(), p.output_type}, workspace);
    });
    with_views(p.output_type, [&](auto as) {
      const auto* first = as(ConstValues(y.data(), p.output_type)).data;
      const Shape shape{std::ssize(expected)};
      EXPECT_TRUE(within(
          compare({{"y", {shape, expected}}}, {{"y", {shape, {first, first + shape[0]}}}}), 6e-2));
    });
  }
}

}  // namespace
}  // namespace lungo::test
