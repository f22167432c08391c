// The way of bf16 on a CPU with AMX, beside the plain path.
#include "device/cpu/matrix_units.hpp"

#include "device/random_convolutions.hpp"

namespace lungo::test {
namespace {

using namespace verify;

// Any CPU takes the way, and one with AVX-512 also in bf16, to which the sums are then rounded.
void expect_the_plain_path(Convolution p, int seed) {
  SCOPED_TRACE(describe(p));
  const auto plain = open_cpu({.optimize = false});
  const Operands given(p, Random(seed));
  p.activation = given.activation;
  const Computed expected = compute(plain->convolver(p), p, given);
  for (const DataType factors : {DataType::kFloat32, DataType::kBf16}) {
    if (factors == DataType::kBf16 && onednn_lanes() < 16) continue;
    const auto near = [&](const Values& right, const Values& found) {
      const Shape shape{std::ssize(right)};
      return within(compare({{"values", {shape, right}}}, {{"values", {shape, found}}}),
                    factors == DataType::kFloat32 ? 1e-4 : 6e-2);
    };
    MatrixUnits units(*plain, factors, plain->convolver(p));
    Convolver& convolver = units.convolver(p);
    const Computed found = compute(convolver, p, given);
    EXPECT_TRUE(near(expected.y, found.y));
    EXPECT_TRUE(near(expected.dx, found.dx));
    EXPECT_TRUE(near(expected.dw, found.dw));

    Convolution sealed = p;
    sealed.prepared_filters = true;
    Operands prepared = given;
    prepared.w.assign(convolver.prepared_floats(sealed), NAN);
    if (prepared.w.empty()) continue;
    convolver.prepare(sealed, given.w.data(), prepared.w.data());
    EXPECT_TRUE(near(expected.y, forward_of(convolver, sealed, prepared)));
  }
}

TEST(Convolvers, OnMatrixUnitsMatchThePlainPath) {
  const Family family{nullptr, {3, 8, 17, 64, 70}, {1, 1, 3, 3, 5}, {1, 1, 2}, {1, 7, 16}};
  int in_onednn = 0;
  for (int seed = 0; seed < 60; ++seed) {
    const Convolution p = random_problem(family, seed);
    expect_the_plain_path(p, seed);
    in_onednn += onednn_can_compute(p) ? 1 : 0;
  }
  EXPECT_GE(in_onednn, 20);
}

TEST(Convolvers, OnMatrixUnitsGetRightWhatOnednnGetsWrong) {
  const auto problem = [](const Shape& input, Index filters, const Shape& kernel,
                          const Shape& stride, const Shape& pad, const Shape& dilation) {
    Convolution p{input[0], input[1], filters, 1,        input.slice(2),       {},
                  kernel,   stride,   pad,     dilation, Layout::kChannelsLast};
    for (int axis = 0; axis < 2; ++axis) {
      const Index room = p.input[axis] + 2 * pad[axis] - (kernel[axis] - 1) * dilation[axis];
      p.output = p.output.append({(room - 1) / stride[axis] + 1});
    }
    p.has_bias = p.has_addend = true;
    return p;
  };
  for (const Convolution& p : {problem({3, 8, 5, 2}, 17, {1, 3}, {2, 2}, {4, 1}, {3, 1}),
                               problem({1, 17, 32, 11}, 64, {1, 5}, {2, 1}, {0, 4}, {1, 3}),
                               problem({2, 8, 17, 1}, 64, {3, 3}, {1, 2}, {1, 1}, {1, 1}),
                               problem({3, 3, 4, 17}, 8, {1, 1}, {2, 1}, {0, 0}, {1, 1})}) {
    EXPECT_FALSE(onednn_can_compute(p));
    for (int seed = 0; seed < 4; ++seed) expect_the_plain_path(p, seed);
  }
  EXPECT_TRUE(onednn_can_compute(problem({1, 64, 7, 7}, 8, {1, 1}, {2, 2}, {0, 0}, {1, 1})));
  EXPECT_TRUE(onednn_can_compute(problem({1, 3, 13, 13}, 8, {3, 3}, {1, 1}, {6, 6}, {6, 6})));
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
