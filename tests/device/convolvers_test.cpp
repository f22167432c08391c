// Lungo's own CPU convolutions, under each instruction set, beside the plain path.
#include "device/cpu/convolvers/convolvers.hpp"

#include <cmath>

#include "device/cpu/convolvers/filter_packer.hpp"
#include "device/cpu/convolvers/scatter.hpp"
#include "device/random_convolutions.hpp"

namespace lungo::test {
namespace {

using namespace verify;
Family strided_winograd(Choices channels, Choices outputs, Choices batches = {1, 2, 3}) {
  return {cpu::make_winograd,
          std::move(channels),
          {3},
          {2},
          std::move(outputs),
          false,
          std::move(batches),
          {1},
          {1}};
}

// The same, with the filters scaled as it writes, and both addends in the results' own memory.
Computed compute_fused(Convolver& convolver, Convolution p, const Operands& given) {
  Computed out{given.y, given.x};
  EpilogueOperands epilogue = given.epilogue(p, out.y.data());
  epilogue.scale = given.scale.data();
  with_workspace(convolver, p, Direction::kForward, [&](const Tensor& workspace) {
    convolver.forward(p, given.x.data(), given.w.data(), epilogue, out.y.data(), workspace);
  });
  p.adds_to_gradient = true;
  with_workspace(convolver, p, Direction::kBackwardData, [&](const Tensor& workspace) {
    convolver.backward_data(p, given.y.data(), given.w.data(), out.dx.data(), workspace);
  });
  return out;
}

Computed compute_with_gaps(Convolver& convolver, const Convolution& p, const Operands& given) {
  Gapped x(given.x, p.in_channels, 5);
  Gapped dy(given.y, p.out_channels, 18);
  Gapped y = dy;
  Gapped dx(given.x, p.in_channels, 2);
  Values dw = given.w;
  with_workspace(convolver, p, Direction::kForward, [&](const Tensor& workspace) {
    convolver.forward(p, x.values(), given.w.data(), given.epilogue(p, dy.values().words()),
                      y.values(), workspace);
  });
  with_workspace(convolver, p, Direction::kBackwardData, [&](const Tensor& workspace) {
    convolver.backward_data(p, dy.values(), given.w.data(), dx.values(), workspace);
  });
  with_workspace(convolver, p, Direction::kBackwardWeights, [&](const Tensor& workspace) {
    convolver.backward_weights(p, x.values(), dy.values(), dw.data(), workspace);
  });
  return {y.dense(), dx.dense(), dw};
}

testing::AssertionResult agree(const Values& expected, const Values& found) {
  const Shape shape{std::ssize(expected)};
  return within(compare({{"values", {shape, expected}}}, {{"values", {shape, found}}}), 1e-4);
}

void expect_as_plain(const Family& family, int problems) {
  const auto device = open_cpu({.optimize = false});
  ASSERT_FALSE(cpu::runnable_kernels().empty());
  for (int seed = 0; seed < problems; ++seed) {
    const Convolution p = random_problem(family, seed);
    const Operands given(p, Random(seed));
    Operands scaled = given;
    for (Index i = 0; i < p.weight_floats(); ++i) scaled.w[i] *= given.scale[i / p.filter_size()];
    const Computed plain = compute(device->convolver(p), p, given);
    Computed plain_fused{compute(device->convolver(p), p, scaled).y, plain.dx};
    for (Index i = 0; i < p.input_values(); ++i) plain_fused.dx[i] += given.x[i];

    for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
      SCOPED_TRACE(describe(p) + ", with " + kernels->instruction_set);
      const auto convolver = family.make({*kernels, 1 + seed % 3});
      for (const Computed& own :
           {compute(*convolver, p, given), compute_with_gaps(*convolver, p, given)}) {
        EXPECT_TRUE(agree(plain.y, own.y));
        EXPECT_TRUE(agree(plain.dx, own.dx));
        EXPECT_TRUE(agree(plain.dw, own.dw));
      }
      const Computed fused = compute_fused(*convolver, p, given);
      EXPECT_TRUE(agree(plain_fused.y, fused.y));
      EXPECT_TRUE(agree(plain_fused.dx, fused.dx));
    }
  }
}

void expect_the_same_when_packed(const Family& family, const cpu::Kernels& kernels,
                                 const cpu::PairKernels* pairs) {
  for (int seed = 0; seed < 12; ++seed) {
    Convolution p = random_problem(family, seed);
    p.out_channels = kernels.panel * (1 + seed % 3);
    SCOPED_TRACE(describe(p) + ", with " + kernels.instruction_set);
    const auto convolver = family.make({kernels, 1 + seed % 2, pairs});
    Operands given(p, Random(seed));
    const Values expected = forward_of(*convolver, p, given);
    cpu::pack_in_place(kernels,
                       {given.w.data(), Shape{p.out_channels, p.in_channels}.append(p.kernel)});
    p.packed_filters = true;
    EXPECT_EQ(forward_of(*convolver, p, given), expected);
  }
}

float nearest_bf16(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256) / 256, exponent);
}

TEST(Convolvers, WinogradMatchesThePlainPath) {
  expect_as_plain({cpu::make_winograd, kFewChannels, {3}, {1}, {1, 3, 4, 5, 8, 13, 22}}, 60);
}

TEST(Convolvers, WinogradMatchesThePlainPathWithAStride) {
  expect_as_plain(strided_winograd(kFewChannels, {1, 3, 4, 5, 8, 13, 22}), 40);
}

TEST(Convolvers, WinogradTakesOnlyTheStridesThatItCan) {
  const Convolution halving{8, 128, 128, 1, {80, 80}, {40, 40}, {3, 3}, {2, 2}, {1, 1}, {1, 1}};
  EXPECT_TRUE(cpu::winograd_pays(halving, false));
  for (const Index channels : {8, 16, 128}) {
    Convolution in_bf16 = halving;
    in_bf16.in_channels = in_bf16.out_channels = channels;
    EXPECT_FALSE(cpu::winograd_pays(in_bf16, true));
  }
  for (Shape Convolution::*field :
       {&Convolution::stride, &Convolution::pad, &Convolution::dilation}) {
    Convolution other = halving;
    other.*field = (other.*field).with(1, 3);
    EXPECT_FALSE(cpu::winograd_pays(other, false));
  }
}

TEST(Convolvers, DirectMatchesThePlainPath) {
  expect_as_plain({cpu::make_direct, kFewChannels, {1, 1, 1, 2, 3, 5}, {1, 1, 2, 3}, {1, 2, 7, 16}},
                  80);
}

TEST(Convolvers, DirectMatchesThePlainPathWhereItScatters) {
  constexpr int kProblems = 40;
  const Family family{cpu::make_direct, {1, 3, 20, 50}, {2, 3, 5}, {1, 1, 2},
                      {1, 4, 9},        false,          {4, 5}};
  int scattered = 0;
  for (int seed = 0; seed < kProblems; ++seed) {
    if (cpu::Scatter::pays({*cpu::runnable_kernels().front()}, random_problem(family, seed)))
      ++scattered;
  }
  ASSERT_GT(scattered, kProblems / 8);
  expect_as_plain(family, kProblems);
}

TEST(Convolvers, DepthwiseMatchesThePlainPath) {
  expect_as_plain({cpu::make_depthwise,
                   {2, 7, 16, 35, 64, 100},
                   {1, 3, 3, 5},
                   {1, 1, 2, 3},
                   {1, 2, 7, 20},
                   true},
                  60);
}

// Factors that bf16 holds exactly leave nothing to round, so the same tolerance holds.
TEST(Convolvers, InBf16RoundTheirFactorsToTheNearestAndNothingElse) {
  const auto device = open_cpu({.optimize = false});
  const Family few{cpu::make_direct, kFewChannels, {1, 1, 1, 2, 3, 5}, {1, 1, 2, 3}, {1, 2, 7, 16}};
  const Family many{cpu::make_direct, {350, 361}, {3}, {1, 2}, {3, 5}};
  for (int seed = 0; seed < 60; ++seed) {
    Convolution p = random_problem(seed < 2 ? many : few, seed);
    p.has_addend = false;
    SCOPED_TRACE(describe(p));
    const Operands given(p, Random(seed));
    Operands rounded = given;
    for (Values* values : {&rounded.x, &rounded.w, &rounded.y})
      std::ranges::transform(*values, values->begin(), nearest_bf16);
    Computed plain = compute(device->convolver(p), p, rounded);
    for (Index i = 0; i < p.weight_floats(); ++i) plain.dw[i] += given.w[i] - rounded.w[i];

    for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
      const cpu::Crew crew{*kernels, 1 + seed % 3, kernels->pairs()};
      if (crew.pairs == nullptr || cpu::Scatter::pays(crew, p)) continue;
      const Computed own = compute(*cpu::make_direct(crew), p, given);
      EXPECT_TRUE(agree(plain.y, own.y));
      EXPECT_TRUE(agree(plain.dx, own.dx));
      EXPECT_TRUE(agree(plain.dw, own.dw));
    }
  }
}

void expect_stored_as_rounded(Convolver& convolver, const Convolution& exact, int seed) {
  Convolution p = exact;
  p.input_type = seed % 3 == 0 ? DataType::kFloat32 : DataType::kBf16;
  p.output_type = seed % 3 == 1 ? DataType::kFloat32 : DataType::kBf16;
  Operands given(p, Random(seed));
  for (Values* values : {&given.x, &given.y})
    std::ranges::transform(*values, values->begin(), nearest_bf16);
  const Computed expected = compute(convolver, exact, given);

  given.x = stored_in(p.input_type, given.x);
  given.y = stored_in(p.output_type, given.y);
  const Computed found = compute(convolver, p, given);
  const auto agree_when_stored = [](DataType type, const Values& wide, const Values& stored) {
    return with_views(type, [&](auto as) {
      const auto* first = as(ConstValues(stored.data(), type)).data;
      const Values widened(first, first + wide.size());
      const Shape shape{std::ssize(wide)};
      EXPECT_TRUE(within(compare({{"values", {shape, wide}}}, {{"values", {shape, widened}}}),
                         type == DataType::kBf16 ? 1.01 / 256 : 1e-5));
    });
  };
  agree_when_stored(p.output_type, expected.y, found.y);
  agree_when_stored(p.input_type, expected.dx, found.dx);
  EXPECT_TRUE(agree(expected.dw, found.dw));
}

TEST(Convolvers, ReadAndWriteActivationsInEitherPrecision) {
  const Choices even = {2, 8, 16, 24, 34, 64, 72};
  for (const Family& family :
       {Family{cpu::make_winograd, even, {3}, {1}, {1, 4, 5, 13}},
        Family{cpu::make_direct, even, {1, 1, 2, 3}, {1, 1, 2}, {1, 7, 16}},
        Family{cpu::make_depthwise, even, {1, 3, 5}, {1, 2}, {1, 7, 20}, true}}) {
    for (int seed = 0; seed < 24; ++seed) {
      const Convolution p = random_problem(family, seed);
      for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
        if (family.make == cpu::make_direct && kernels->pairs() == nullptr) continue;
        SCOPED_TRACE(describe(p) + ", with " + kernels->instruction_set);
        expect_stored_as_rounded(*family.make({*kernels, 1 + seed % 2, kernels->pairs()}), p, seed);
      }
    }
  }
}

TEST(Convolvers, MeasureEachValueThatTheyWriteOnce) {
  constexpr Index kThreads = 3;
  for (const Family& family :
       {Family{cpu::make_winograd, kFewChannels, {3}, {1}, {1, 5, 22}},
        strided_winograd(kFewChannels, {1, 5, 22}),
        Family{cpu::make_direct, kFewChannels, {1, 3}, {1, 2}, {1, 7, 16}},
        Family{cpu::make_depthwise, kFewChannels, {3}, {1, 2}, {1, 7, 20}, true}}) {
    for (int seed = 0; seed < 12; ++seed) {
      const Convolution p = random_problem(family, seed);
      const Operands given(p, Random(seed));
      for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
        SCOPED_TRACE(describe(p) + ", with " + kernels->instruction_set);
        const auto convolver = family.make({*kernels, kThreads});
        std::vector<double> sums(2 * kThreads * p.out_channels);
        Values y(given.y.size());
        with_workspace(*convolver, p, Direction::kForward, [&](const Tensor& workspace) {
          EpilogueOperands epilogue = given.epilogue(p, given.y.data());
          epilogue.measured = {sums.data(), kThreads, p.out_channels};
          convolver->forward(p, given.x.data(), given.w.data(), epilogue, y.data(), workspace);
        });
        Values expected(2 * p.out_channels);
        Values found(2 * p.out_channels);
        for (Index i = 0; i < std::ssize(y); ++i) {
          expected[i % p.out_channels] += y[i];
          expected[p.out_channels + i % p.out_channels] += y[i] * y[i];
        }
        for (std::size_t i = 0; i < sums.size(); ++i)
          found[i % found.size()] += static_cast<float>(sums[i]);
        EXPECT_TRUE(agree(expected, found));
      }
    }
  }
}

TEST(Convolvers, GiveTheSameBitsFromPackedFilters) {
  const Family winograd{cpu::make_winograd, {3, 17, 70, 130}, {3}, {1}, {1, 5, 26}};
  const Family direct{cpu::make_direct, {1, 3, 17, 130}, {1, 1, 2, 5}, {1, 2}, {1, 7, 12}};
  for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
    expect_the_same_when_packed(winograd, *kernels, nullptr);
    expect_the_same_when_packed(strided_winograd({3, 17, 70}, {1, 5, 22}), *kernels, nullptr);
    expect_the_same_when_packed(direct, *kernels, nullptr);
    if (kernels->pairs() != nullptr)
      expect_the_same_when_packed(direct, *kernels, kernels->pairs());
  }
}

// The pixels are then divided among the threads in another way, too.
TEST(Convolvers, GiveTheSameFromPreparedFilters) {
  const Choices channels = {3, 16, 64, 70, 320};
  for (const Family& family :
       {Family{cpu::make_winograd, {3, 17, 70, 128}, {3}, {1}, {1, 5, 26}},
        strided_winograd({3, 17, 70}, {1, 5, 22}),
        Family{cpu::make_direct, channels, {1, 1, 1, 2}, {1, 1, 2}, {1, 7, 19}},
        Family{cpu::make_depthwise, channels, {3, 5}, {1, 2}, {1, 7}, true}}) {
    for (int seed = 0; seed < 16; ++seed) {
      for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
        Convolution p = random_problem(family, seed);
        SCOPED_TRACE(describe(p) + ", with " + kernels->instruction_set);
        const auto convolver =
            family.make({*kernels, 1 + seed % 3, seed % 4 == 3 ? kernels->pairs() : nullptr});
        Operands given(p, Random(seed));
        const Values expected = forward_of(*convolver, p, given);
        if (p.groups == 1 && p.out_channels % kernels->panel == 0) {
          cpu::pack_in_place(
              *kernels, {given.w.data(), Shape{p.out_channels, p.in_channels}.append(p.kernel)});
          p.packed_filters = true;
        }
        p.prepared_filters = true;
        Values prepared(convolver->prepared_floats(p), NAN);
        p.prepared_filters = !prepared.empty();
        ASSERT_TRUE(p.prepared_filters || p.packed_filters);
        if (p.prepared_filters) {
          convolver->prepare(p, given.w.data(), prepared.data());
          given.w = prepared;
        }
        EXPECT_TRUE(agree(expected, forward_of(*convolver, p, given)));
      }
    }
  }
}

// Here the filters come in several blocks, and threads share the sums of their gradient.
TEST(Convolvers, MatchThePlainPathWithManyChannels) {
  expect_as_plain({cpu::make_winograd, {180, 197}, {3}, {1}, {5, 9}}, 3);
  expect_as_plain(strided_winograd({180, 197}, {5, 9}), 2);
  expect_as_plain({cpu::make_direct, {350, 361}, {3}, {1, 2}, {3, 5}}, 2);
}

// Here they are also too many to be packed at once.
TEST(Convolvers, MatchThePlainPathWithManyChannelsAndPixels) {
  expect_as_plain({cpu::make_winograd, {171}, {3}, {1}, {41}, false, {3}}, 1);
  expect_as_plain({cpu::make_direct, {1030}, {1}, {1}, {14}, false, {3}}, 1);
}

TEST(Convolvers, PackOnlyTheTapsThatAPhaseOfTheStrideUses) {
  const Convolution p{
      1, 21, 21, 1, {96, 96}, {2, 2}, {64, 64}, {32, 32}, {0, 0}, {1, 1}, Layout::kChannelsLast};
  const auto direct = cpu::make_direct({*cpu::runnable_kernels().front()});
  EXPECT_LT(direct->workspace_floats(p, Direction::kBackwardData), p.weight_floats() / 100);
}

TEST(Convolvers, TakeWinogradOnlyWhereItPays) {
  const auto kernel_for = [](Index channels, Index side, Index stride) -> std::string {
    const Index output = (side - 1) / stride + 1;
    const Convolution p{
        4,      channels,         64,     1,      {side, side},         {output, output},
        {3, 3}, {stride, stride}, {1, 1}, {1, 1}, Layout::kChannelsLast};
    return open_cpu({})->convolver(p).name();
  };
  EXPECT_EQ(kernel_for(64, 40, 1), "Winograd");
  EXPECT_EQ(kernel_for(3, 40, 1), "direct");
  EXPECT_EQ(kernel_for(64, 1, 1), "direct");
  EXPECT_EQ(kernel_for(64, 40, 2), "Winograd");
  EXPECT_EQ(kernel_for(3, 40, 2), "direct");
  EXPECT_EQ(kernel_for(64, 10, 2), "direct");
}

}  // namespace
}  // namespace lungo::test
