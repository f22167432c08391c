// Lungo's own convolutions for the CPU. All take two spatial axes, with channels last.
#pragma once

#include <memory>

#include "device/cpu/convolvers/parts.hpp"
#include "device/fusing_convolver.hpp"

namespace lungo::cpu {

/// For 3x3 filters with stride 1 and one group. It multiplies a quarter as often, and always in
/// float32, since its transforms would magnify bf16's rounding.
std::unique_ptr<FusingConvolver> make_winograd(const Crew& crew);
/// Whether it can, and would be faster than the direct way. This is a rule, not a timing, so that
/// runs repeat.
bool winograd_pays(const Convolution& problem, bool against_bf16);

/// For any filters with one group. Activations in bf16 need `pairs`, and an even number of
/// channels.
std::unique_ptr<FusingConvolver> make_direct(const Crew& crew);

/// For one group, and one filter, to each channel.
std::unique_ptr<FusingConvolver> make_depthwise(const Crew& crew);

inline Finish finish_of(const Convolution& problem, const float* scale, Addends addends) {
  return {scale,
          problem.has_bias ? addends.bias : nullptr,
          {problem.has_addend ? addends.addend : nullptr, problem.output_precision},
          problem.slope};
}

/// What a pass reads and writes. Planning needs none of it.
struct Operands {
  /// The memory of these values of the source, to be fetched ahead.
  std::span<const float> memory_of(Range values) const {
    return {source.memory() + floats_for(values.begin, source.precision()),
            source.memory() + floats_for(values.end, source.precision())};
  }

  /// Adds to a thread's sums what it has just written to these channels of these pixels.
  void measure(const Kernels& kernels, std::span<const Index> places, Range channels,
               Index part) const {
    kernels.measure(ConstValues(result.memory(), result.precision()) + channels.begin, places,
                    channels.size(), measured.values(part) + channels.begin,
                    measured.squares(part) + channels.begin);
  }

  ConstValues source;
  const float* w = nullptr;
  Finish finish;
  MutableValues result;
  ChannelSums measured;
};

struct GradientOperands {
  ConstValues x;
  ConstValues dy;
  float* dw = nullptr;
};

/// A convolver made of a class that runs a pass, and one that finds the filters' gradient.
template <typename Pass, typename Correlator>
class PassConvolver : public FusingConvolver {
 public:
  PassConvolver(const char* name, const Crew& crew) : name_(name), crew_(crew) {}

  const char* name() const override { return name_; }

  Index workspace_floats(const Convolution& problem, Direction direction) override {
    if (direction == Direction::kBackwardWeights)
      return Correlator(crew_, forward_pass(problem), {}).workspace_floats();
    if (direction == Direction::kForward)
      return Pass(crew_, forward_pass(problem), {}).workspace_floats();
    Index most = 0;
    for (const ConvolutionPass& pass : backward_passes(problem))
      most = std::max(most, Pass(crew_, pass, {}).workspace_floats());
    return most;
  }

  void forward_with(const Convolution& problem, const float* x, const float* w,
                    const Extras& extras, Addends addends, float* y,
                    const Tensor& workspace) override {
    Pass(crew_, forward_pass(problem),
         {{x, problem.input_precision},
          w,
          finish_of(problem, extras.scale, addends),
          {y, problem.output_precision},
          extras.measured})
        .run(workspace.data);
  }

  void backward_data_plus(const Convolution& problem, const float* dy, const float* w,
                          const float* addend, float* dx, const Tensor& workspace) override {
    for (const ConvolutionPass& pass : backward_passes(problem)) {
      if (pass.taps() == 0 && addend == dx) continue;
      Pass(crew_, pass,
           {{dy, problem.output_precision},
            w,
            {.addend = {addend, problem.input_precision}},
            {dx, problem.input_precision}})
          .run(workspace.data);
    }
  }

  void backward_weights(const Convolution& problem, const float* x, const float* dy, float* dw,
                        const Tensor& workspace) override {
    Correlator(crew_, forward_pass(problem),
               {{x, problem.input_precision}, {dy, problem.output_precision}, dw})
        .run(workspace.data);
  }

 protected:
  const Crew& crew() const { return crew_; }

 private:
  const char* name_;
  Crew crew_;
};

}  // namespace lungo::cpu
