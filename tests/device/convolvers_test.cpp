// Lungo's own CPU convolutions, under each instruction set, beside the plain path.
#include "device/cpu/convolvers/convolvers.hpp"

#include <cmath>

#include "device/cpu/convolvers/filter_packer.hpp"
#include "device/cpu/convolvers/scatter.hpp"
#include "device/cpu/onednn.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;
using Values = std::vector<float>;
using Choices = std::vector<Index>;

struct Family {
  std::unique_ptr<Convolver> (*make)(const cpu::Crew&);
  Choices channels;
  Choices kernels;
  Choices strides;
  Choices outputs;  // Along an axis.
  bool depthwise = false;
  Choices batches = {1, 2, 3};
  Choices dilations = {1, 1, 1, 2, 3};
  Choices pads = {0, 0, 1, 1, 4};
};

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

Convolution random_problem(const Family& family, int seed) {
  Index draws = 0;
  const auto pick = [&](const Choices& choices) {
    return choices[Random(seed).below(draws++, std::ssize(choices))];
  };
  Convolution p{.batch = pick(family.batches),
                .in_channels = pick(family.channels),
                .out_channels = pick(family.channels),
                .layout = Layout::kChannelsLast,
                .has_bias = pick({0, 1}) == 1,
                .has_addend = pick({0, 1}) == 1};
  if (family.depthwise) p.groups = p.out_channels = p.in_channels;
  for (int axis = 0; axis < 2; ++axis) {
    const Index kernel = pick(family.kernels);
    const Index stride = pick(family.strides);
    const Index dilation = pick(family.dilations);
    const Index pad = pick(family.pads);
    const Index reach = (kernel - 1) * dilation + 1 - 2 * pad;
    const Index input =
        std::max<Index>((pick(family.outputs) - 1) * stride + reach + pick({0, 1}), 1);
    p.kernel = p.kernel.append({kernel});
    p.stride = p.stride.append({stride});
    p.dilation = p.dilation.append({dilation});
    p.pad = p.pad.append({pad});
    p.input = p.input.append({input});
    p.output = p.output.append({(input - reach) / stride + 1});
  }
  return p;
}

std::string describe(const Convolution& p) {
  return Shape{p.batch, p.in_channels}.append(p.input).str() + " to " +
         std::to_string(p.out_channels) + " channels, kernel " + p.kernel.str() + ", stride " +
         p.stride.str() + ", pad " + p.pad.str() + ", dilation " + p.dilation.str();
}

struct Operands {
  Operands(const Convolution& p, const Random& random)
      : x(normal({p.input_values()}).values(random.fork(0))),
        w(normal({p.weight_floats()}).values(random.fork(1))),
        y(normal({p.output_values()}).values(random.fork(2))),
        bias(normal({p.out_channels}).values(random.fork(3))),
        scale(normal({p.out_channels}).values(random.fork(4))),
        activation(std::array<Activation, 5>{activations::Identity(), activations::Relu(),
                                             activations::Relu{0.1F}, activations::Swish(),
                                             activations::Gelu()}[random.below(0, 5)]) {}

  EpilogueOperands epilogue(const Convolution& p, const float* addend) const {
    return {.shift = p.has_bias ? bias.data() : nullptr,
            .addend = {p.has_addend ? addend : nullptr, p.output_type},
            .activation = activation};
  }

  Values x;
  Values w;
  Values y;  // The addend, and the output's gradient.
  Values bias;
  Values scale;
  Activation activation;
};

// Runs `use` with a workspace that is full of NaN, and of which not one float more may be touched.
template <typename Use>
void with_workspace(Convolver& convolver, const Convolution& p, Direction direction, Use use) {
  constexpr Index kFence = 64;
  const Index floats = convolver.workspace_floats(p, direction);
  Values memory(floats + kFence, NAN);
  use(Tensor{memory.data(), {floats}});
  EXPECT_TRUE(std::all_of(memory.begin() + floats, memory.end(),
                          [](float value) { return std::isnan(value); }));
}

struct Computed {
  Values y;
  Values dx;
  Values dw;
};

Computed compute(Convolver& convolver, const Convolution& p, const Operands& given) {
  Computed out{p.has_addend ? given.y : Values(given.y.size(), NAN), Values(given.x.size(), NAN),
               given.w};
  with_workspace(convolver, p, Direction::kForward, [&](const Tensor& workspace) {
    convolver.forward(p, {given.x.data(), p.input_type}, given.w.data(),
                      given.epilogue(p, given.y.data()), {out.y.data(), p.output_type}, workspace);
  });
  with_workspace(convolver, p, Direction::kBackwardData, [&](const Tensor& workspace) {
    convolver.backward_data(p, {given.y.data(), p.output_type}, given.w.data(),
                            {out.dx.data(), p.input_type}, workspace);
  });
  with_workspace(convolver, p, Direction::kBackwardWeights, [&](const Tensor& workspace) {
    convolver.backward_weights(p, {given.x.data(), p.input_type}, {given.y.data(), p.output_type},
                               out.dw.data(), workspace);
  });
  return out;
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

// Some channels of a wider tensor, whose others are NaN, and must stay so.
class Gapped {
 public:
  Gapped(const Values& values, Index channels, Index gap)
      : channels_(channels),
        gap_(gap),
        memory_(values.size() / channels * (channels + gap) - gap, NAN) {
    for (Index i = 0; i < std::ssize(values); ++i) memory_[i + i / channels * gap] = values[i];
  }

  MutableValues values() { return {memory_.data(), DataType::kFloat32, gap_}; }

  Values dense() const {
    Values own;
    for (Index i = 0; i < std::ssize(memory_); ++i) {
      if (i % (channels_ + gap_) < channels_) {
        own.push_back(memory_[i]);
      } else if (!std::isnan(memory_[i])) {
        return {};
      }
    }
    return own;
  }

 private:
  Index channels_;
  Index gap_;
  Values memory_;
};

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

Values forward_of(Convolver& convolver, const Convolution& p, const Operands& given) {
  Values y(given.y.size(), NAN);
  with_workspace(convolver, p, Direction::kForward, [&](const Tensor& workspace) {
    convolver.forward(p, given.x.data(), given.w.data(), given.epilogue(p, given.y.data()),
                      y.data(), workspace);
  });
  return y;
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

const Choices kFewChannels = {1, 3, 4, 8, 15, 16, 17, 33, 64, 70};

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

// As many floats as hold them, and no more.
Values stored_in(DataType type, const Values& values) {
  Values memory(floats_for(std::ssize(values), type));
  with_views(type, [&](auto as) {
    std::ranges::copy(values, as(MutableValues(memory.data(), type)).data);
  });
  return memory;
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
    for (int seed = 0; seed < 30; ++seed) {
      Convolution p = random_problem(family, seed);
      SCOPED_TRACE(describe(p));
      Operands given(p, Random(seed));
      p.activation = given.activation;
      Convolver& convolver = device->convolver(p);
      ASSERT_STREQ(convolver.name(), "oneDNN");
      const Computed expected = compute(plain->convolver(p), p, given);
      const Computed found = compute(convolver, p, given);
      EXPECT_TRUE(near(expected.y, found.y));
      EXPECT_TRUE(near(expected.dx, found.dx));
      EXPECT_TRUE(near(expected.dw, found.dw));

      p.prepared_filters = true;
      Values prepared(convolver.prepared_floats(p), NAN);
      convolver.prepare(p, given.w.data(), prepared.data());
      given.w = prepared;
      EXPECT_TRUE(near(expected.y, forward_of(convolver, p, given)));
    }
  }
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
