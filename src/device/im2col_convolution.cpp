#include "device/im2col_convolution.hpp"

#include "device/elementwise.hpp"

namespace lungo {
namespace {

// A line is all the places along the last spatial axis. Without such an axis, it is the one place.
struct Line {
  static constexpr Line of(const Convolution& p) {
    const int last = p.kernel.rank() - 1;
    if (last < 0) return {};
    return {p.input[last],  p.output[last], p.kernel[last],
            p.stride[last], p.pad[last],    p.dilation[last]};
  }

  constexpr Index source(Index tap, Index output) const {
    return output * stride - pad + tap * dilation;
  }
  // How many outputs have this tap's source before that input.
  constexpr Index outputs_before(Index tap, Index input) const {
    return std::min(divide_up(std::max<Index>(input - source(tap, 0), 0), stride), outputs);
  }

  Index inputs = 1;
  Index outputs = 1;
  Index taps = 1;
  Index stride = 1;
  Index pad = 0;
  Index dilation = 1;
};

// Some images of the batch, as two matrices with a column for each output position. Both lie in the
// workspace, so the matrix library sees aligned pointers whatever the groups and the layout.
struct Chunk {
  constexpr Index columns() const { return images * problem.output.count(); }
  constexpr Index patch_rows() const { return problem.in_channels * problem.kernel.count(); }
  constexpr Index patch_floats() const { return aligned(patch_rows() * columns()); }
  constexpr Index floats() const {
    return patch_floats() + aligned(problem.out_channels * columns());
  }

  constexpr Index index(Index image, Index channel, Index channels, Index place,
                        Index places) const {
    const Index n = first + image;
    return problem.layout == Layout::kPlanar ? (n * channels + channel) * places + place
                                             : (n * places + place) * channels + channel;
  }
  constexpr Index input_index(Index image, Index channel, Index place) const {
    return index(image, channel, problem.in_channels, place, problem.input.count());
  }
  constexpr Index output_index(Index channel, Index column) const {
    const Index places = problem.output.count();
    return index(column / places, channel, problem.out_channels, column % places, places);
  }
  // From one place of a channel to the next.
  constexpr Index step(Index channels) const {
    return problem.layout == Layout::kPlanar ? 1 : channels;
  }

  Convolution problem;
  Index first = 0;
  Index images = 0;
  float* patches = nullptr;  // A row for each input channel and tap.
  float* outputs = nullptr;  // A row for each output channel.
};

// Neighbouring columns in one row of a matrix.
struct Run {
  Index row;
  Index first;
  Index count;
};

template <auto Function, typename... Arguments>
LUNGO_KERNEL void at_run(Index task, Index runs_in_row, Index length,
                         const Arguments&... arguments) {
  Function(Run{task / runs_in_row, task % runs_in_row * length, length}, arguments...);
}

// A CPU thread takes `longest` values, which repays finding where they lie. A GPU thread takes one,
// so that neighbouring threads read neighbouring values.
template <auto Function, typename... Arguments>
void for_each_run(Device& device, Grid matrix, Index longest, Arguments... arguments) {
  if (matrix.columns == 0) return;
  const Index length = device.is_gpu() ? 1 : longest;
  const Index runs_in_row = matrix.columns / length;
  parallel_for<at_run<Function, Arguments...>>(device, Tasks{matrix.rows * runs_in_row},
                                               runs_in_row, length, arguments...);
}

// The line of the input that a line of taps reads for one of the output, or -1 in the padding.
constexpr Index source_line(const Convolution& problem, Index tap, Index output) {
  Index line = 0;
  Index step = 1;
  for (int axis = problem.kernel.rank() - 2; axis >= 0; --axis) {
    const Index at = output % problem.output[axis] * problem.stride[axis] - problem.pad[axis] +
                     tap % problem.kernel[axis] * problem.dilation[axis];
    if (at < 0 || at >= problem.input[axis]) return -1;
    line += at * step;
    step *= problem.input[axis];
    output /= problem.output[axis];
    tap /= problem.kernel[axis];
  }
  return line;
}

// The line of the output for which a line of taps reads one of the input, or -1 if there is none.
constexpr Index target_line(const Convolution& problem, Index tap, Index input) {
  Index line = 0;
  Index step = 1;
  for (int axis = problem.kernel.rank() - 2; axis >= 0; --axis) {
    const Index reach = input % problem.input[axis] + problem.pad[axis] -
                        tap % problem.kernel[axis] * problem.dilation[axis];
    const Index at = reach / problem.stride[axis];
    if (reach < 0 || reach % problem.stride[axis] != 0 || at >= problem.output[axis]) return -1;
    line += at * step;
    step *= problem.output[axis];
    input /= problem.input[axis];
    tap /= problem.kernel[axis];
  }
  return line;
}

LUNGO_KERNEL void gather_run(const Run& run, const Chunk& chunk, const float* x) {
  const Convolution& problem = chunk.problem;
  const Line line = Line::of(problem);
  const Index tap = run.row % problem.kernel.count();
  const Index place = run.first % problem.output.count();
  float* to = chunk.patches + run.row * chunk.columns() + run.first;
  const Index source = source_line(problem, tap / line.taps, place / line.outputs);
  if (source < 0) {
    for (Index i = 0; i < run.count; ++i) to[i] = 0;
    return;
  }
  const float* from = x + chunk.input_index(run.first / problem.output.count(),
                                            run.row / problem.kernel.count(), source * line.inputs);
  const Index step = chunk.step(problem.in_channels);
  Index at = line.source(tap % line.taps, place % line.outputs);
  for (Index i = 0; i < run.count; ++i, at += line.stride)
    to[i] = at >= 0 && at < line.inputs ? from[at * step] : 0;
}

// The run's row is a channel of an image, and its columns are places of the input.
LUNGO_KERNEL void sum_run(const Run& run, const Chunk& chunk, const float* patches, float* dx) {
  const Convolution& problem = chunk.problem;
  const Line line = Line::of(problem);
  const Index image = run.row / problem.in_channels;
  const Index channel = run.row % problem.in_channels;
  const Index taps = problem.kernel.count();
  const Index begin = run.first % line.inputs;
  const Index step = chunk.step(problem.in_channels);
  float* to = dx + chunk.input_index(image, channel, run.first - begin);
  for (Index i = begin; i < begin + run.count; ++i) to[i * step] = 0;

  for (Index tap_line = 0; tap_line * line.taps < taps; ++tap_line) {
    const Index target = target_line(problem, tap_line, run.first / line.inputs);
    for (Index tap = 0; target >= 0 && tap < line.taps; ++tap) {
      const float* from = patches +
                          (channel * taps + tap_line * line.taps + tap) * chunk.columns() +
                          image * problem.output.count() + target * line.outputs;
      const Index end = line.outputs_before(tap, begin + run.count);
      for (Index i = line.outputs_before(tap, begin); i < end; ++i)
        to[line.source(tap, i) * step] += from[i];
    }
  }
}

LUNGO_KERNEL void copy_run(const Run& run, const Chunk& chunk, const float* dy) {
  const float* from = dy + chunk.output_index(run.row, run.first);
  float* to = chunk.outputs + run.row * chunk.columns() + run.first;
  const Index step = chunk.step(chunk.problem.out_channels);
  for (Index i = 0; i < run.count; ++i) to[i] = from[i * step];
}

LUNGO_KERNEL void finish_run(const Run& run, const Chunk& chunk, const float* bias,
                             const float* addend, float* y) {
  const float* from = chunk.outputs + run.row * chunk.columns() + run.first;
  const Index step = chunk.step(chunk.problem.out_channels);
  Index to = chunk.output_index(run.row, run.first);
  for (Index i = 0; i < run.count; ++i, to += step) {
    float value = from[i];
    if (bias != nullptr) value += bias[run.row];
    y[to] = addend != nullptr ? value + addend[to] : value;
  }
}

void gather_patches(Device& device, const Chunk& chunk, const float* x) {
  for_each_run<gather_run>(device, {chunk.patch_rows(), chunk.columns()},
                           Line::of(chunk.problem).outputs, chunk, x);
}

void sum_patches(Device& device, const Chunk& chunk, const float* patches, float* dx) {
  const Convolution& problem = chunk.problem;
  for_each_run<sum_run>(device, {chunk.images * problem.in_channels, problem.input.count()},
                        Line::of(problem).inputs, chunk, patches, dx);
}

void gather_outputs(Device& device, const Chunk& chunk, const float* dy) {
  for_each_run<copy_run>(device, {chunk.problem.out_channels, chunk.columns()},
                         chunk.problem.output.count(), chunk, dy);
}

Index images_within(const Convolution& problem, Index floats) {
  return std::clamp<Index>(floats / Chunk{problem, 0, 1}.floats(), 1, problem.batch);
}

template <typename Action>
void for_each_chunk(const Convolution& problem, const Tensor& workspace, const Action& action) {
  const Index most = images_within(problem, workspace.count());
  for (Index first = 0; first < problem.batch; first += most) {
    Chunk chunk{problem, first, std::min(most, problem.batch - first), workspace.data};
    chunk.outputs = chunk.patches + chunk.patch_floats();
    action(chunk);
  }
}

}  // namespace

void unfold_patches(Device& device, const Convolution& problem, const float* x, float* patches) {
  for (Chunk image{problem, 0, 1}; image.first < problem.batch; ++image.first) {
    image.patches = patches + image.first * image.patch_rows() * image.columns();
    gather_patches(device, image, x);
  }
}

void fold_patches(Device& device, const Convolution& problem, const float* patches, float* dx) {
  for (Chunk image{problem, 0, 1}; image.first < problem.batch; ++image.first) {
    sum_patches(device, image, patches + image.first * image.patch_rows() * image.columns(), dx);
  }
}

Index Im2colConvolver::workspace_floats(const Convolution& problem, Direction /*direction*/) {
  return images_within(problem, preferred_floats_) * Chunk{problem, 0, 1}.floats();
}

void Im2colConvolver::forward(const Convolution& problem, ConstValues x, const float* w,
                              const EpilogueOperands& epilogue, MutableValues y,
                              const Tensor& workspace) {
  for_each_chunk(problem, workspace, [&](const Chunk& chunk) {
    gather_patches(device_, chunk, x.as<float>());
    device_.multiply({.m = problem.out_channels / problem.groups,
                      .n = chunk.columns(),
                      .k = problem.filter_size(),
                      .batch = problem.groups},
                     w, chunk.patches, chunk.outputs);
    for_each_run<finish_run>(device_, {problem.out_channels, chunk.columns()},
                             problem.output.count(), chunk, epilogue.shift,
                             epilogue.addend.as<float>(), y.as<float>());
  });
  apply_epilogue(device_, problem.output_view(), y, {.activation = epilogue.activation}, y);
}

void Im2colConvolver::backward_data(const Convolution& problem, ConstValues dy, const float* w,
                                    MutableValues dx, const Tensor& workspace) {
  for_each_chunk(problem, workspace, [&](const Chunk& chunk) {
    gather_outputs(device_, chunk, dy.as<float>());
    device_.multiply({.m = problem.filter_size(),
                      .n = chunk.columns(),
                      .k = problem.out_channels / problem.groups,
                      .transpose_a = true,
                      .batch = problem.groups},
                     w, chunk.outputs, chunk.patches);
    sum_patches(device_, chunk, chunk.patches, dx.as<float>());
  });
}

void Im2colConvolver::backward_weights(const Convolution& problem, ConstValues x, ConstValues dy,
                                       float* dw, const Tensor& workspace) {
  for_each_chunk(problem, workspace, [&](const Chunk& chunk) {
    gather_patches(device_, chunk, x.as<float>());
    gather_outputs(device_, chunk, dy.as<float>());
    device_.multiply({.m = problem.out_channels / problem.groups,
                      .n = problem.filter_size(),
                      .k = chunk.columns(),
                      .transpose_b = true,
                      .beta = 1,
                      .batch = problem.groups},
                     chunk.outputs, chunk.patches, dw);
  });
}

}  // namespace lungo
