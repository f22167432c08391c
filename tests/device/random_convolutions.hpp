// Seeded convolutions, their operands, and running a convolver on them.
#pragma once

#include <algorithm>
#include <cmath>

#include "device/cpu/convolvers/convolvers.hpp"
#include "support/nets.hpp"

namespace lungo::test {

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

inline Convolution random_problem(const Family& family, int seed) {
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

inline std::string describe(const Convolution& p) {
  return Shape{p.batch, p.in_channels}.append(p.input).str() + " to " +
         std::to_string(p.out_channels) + " channels, kernel " + p.kernel.str() + ", stride " +
         p.stride.str() + ", pad " + p.pad.str() + ", dilation " + p.dilation.str();
}

struct Operands {
  Operands(const Convolution& p, const Random& random)
      : x(verify::normal({p.input_values()}).values(random.fork(0))),
        w(verify::normal({p.weight_floats()}).values(random.fork(1))),
        y(verify::normal({p.output_values()}).values(random.fork(2))),
        bias(verify::normal({p.out_channels}).values(random.fork(3))),
        scale(verify::normal({p.out_channels}).values(random.fork(4))),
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

inline Computed compute(Convolver& convolver, const Convolution& p, const Operands& given) {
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

inline Values forward_of(Convolver& convolver, const Convolution& p, const Operands& given) {
  Values y(given.y.size(), NAN);
  with_workspace(convolver, p, Direction::kForward, [&](const Tensor& workspace) {
    convolver.forward(p, given.x.data(), given.w.data(), given.epilogue(p, given.y.data()),
                      y.data(), workspace);
  });
  return y;
}

inline const Choices kFewChannels = {1, 3, 4, 8, 15, 16, 17, 33, 64, 70};

// As many floats as hold them, and no more.
inline Values stored_in(DataType type, const Values& values) {
  Values memory(floats_for(std::ssize(values), type));
  with_views(type, [&](auto as) {
    std::ranges::copy(values, as(MutableValues(memory.data(), type)).data);
  });
  return memory;
}

}  // namespace lungo::test
