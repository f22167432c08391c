// Lungo's own convolutions for the CPU. All take two spatial axes, with channels last.
#pragma once

#include <memory>

#include "device/convolution.hpp"
#include "device/cpu/convolvers/parts.hpp"

namespace lungo::cpu {

/// For 3x3 filters with one group. With a stride of 1 it multiplies a quarter as often. With a
/// stride of 2 it is 9/16 as often, and needs a padding of 1, no dilation, and activations in
/// float32. It never multiplies in bf16, whose rounding its transforms would magnify.
std::unique_ptr<Convolver> make_winograd(const Crew& crew);
/// Whether it can, and would be faster than the direct way. This is a rule, not a timing, so that
/// runs repeat.
bool winograd_pays(const Convolution& problem, bool against_bf16);

/// For any filters with one group. Activations in bf16 need `pairs`, and an even number of
/// channels.
std::unique_ptr<Convolver> make_direct(const Crew& crew);

/// For one group, and one filter, to each channel.
std::unique_ptr<Convolver> make_depthwise(const Crew& crew);

/// Null without QuadKernels.
std::unique_ptr<Int8Convolver> make_int8(const Crew& crew);

/// Of these values of a tensor, to be fetched ahead.
inline std::span<const float> memory_of(ConstValues tensor, Range values) {
  return {tensor.words() + floats_for(values.begin, tensor.type),
          tensor.words() + floats_for(values.end, tensor.type)};
}

/// What a pass reads and writes. Planning needs none of it.
struct Operands {
  /// Adds to a thread's sums what it has just written to these channels of these pixels.
  void measure(const Kernels& kernels, std::span<const Index> places, Range channels,
               Index part) const {
    kernels.measure(result + channels.begin, places, channels.size(),
                    epilogue.measured.values(part) + channels.begin,
                    epilogue.measured.squares(part) + channels.begin);
  }

  ConstValues source;
  const float* w = nullptr;
  EpilogueOperands epilogue;
  MutableValues result;
};

struct GradientOperands {
  ConstValues x;
  ConstValues dy;
  float* dw = nullptr;
};

/// A convolver made of a class that runs a pass, and one that finds the filters' gradient.
template <typename Pass, typename Correlator>
class PassConvolver : public Convolver {
 public:
  PassConvolver(const char* name, const Crew& crew) : name_(name), crew_(crew) {}

  const char* name() const override { return name_; }
  bool is_own() const override { return true; }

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

  Index prepared_floats(const Convolution& problem) override {
    return Pass(crew_, forward_pass(problem), {}).prepared_floats();
  }

  void prepare(const Convolution& problem, const float* w, float* prepared) override {
    Pass(crew_, forward_pass(problem), {.w = w}).prepare(prepared);
  }

  void forward(const Convolution& problem, ConstValues x, const float* w,
               const EpilogueOperands& epilogue, MutableValues y,
               const Tensor& workspace) override {
    Pass(crew_, forward_pass(problem).between(x, y), {x, w, epilogue, y}).run(workspace.data);
  }

  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override {
    const EpilogueOperands epilogue{.addend = problem.adds_to_gradient ? dx : MutableValues()};
    for (const ConvolutionPass& pass : backward_passes(problem)) {
      if (pass.taps() > 0 || !problem.adds_to_gradient)
        Pass(crew_, pass.between(dy, dx), {dy, w, epilogue, dx}).run(workspace.data);
    }
  }

  void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy, float* dw,
                        const Tensor& workspace) override {
    Correlator(crew_, forward_pass(problem).between(x, dy), {x, dy, dw}).run(workspace.data);
  }

 protected:
  const Crew& crew() const { return crew_; }

 private:
  const char* name_;
  Crew crew_;
};

}  // namespace lungo::cpu
