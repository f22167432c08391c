#include "device/backend.hpp"

#include <omp.h>

#include <algorithm>
#include <bit>
#include <thread>

#include "device/cpu/spin_throttle.hpp"
#include "device/elementwise.hpp"

namespace lungo {

Backend::Backend(DeviceOptions options) : options_(std::move(options)) {
  static const int kUsualThreads = omp_get_max_threads();  // Before any device has changed it.
  const int neighbours = process_group().seat().neighbours;
  if (options_.threads == 0 && neighbours > 1) {
    // A launcher may have narrowed this worker's cores already.
    const auto cores = static_cast<int>(std::thread::hardware_concurrency());
    options_.threads = std::clamp(cores / neighbours, 1, kUsualThreads);
  }
  if (options_.threads == 0) options_.threads = kUsualThreads;
  Backend::use_from_this_thread();
}

void Backend::use_from_this_thread() {
  omp_set_num_threads(options_.threads);
}

void release_threads() {
  lift_spin_throttle();
  omp_pause_resource_all(omp_pause_hard);
}

void Backend::all_reduce(float* values, Index count) {
  if (process_group().workers() == 1) return;
  begin_sum(values, count);
  finish_sums();
}

Index Backend::workspace_floats(const Convolution& problem, Direction direction) {
  return problem.output_values() == 0 ? 0 : convolver(problem).workspace_floats(problem, direction);
}

bool Backend::multiply_if_empty(const MatrixProduct& product, float* c) {
  const Index results = product.batch * product.m * product.n;
  if (results > 0 && product.k > 0) return false;
  product.beta == 0 ? zero(c, results) : rescale(*this, results, c, product.beta, 0, c);
  return true;
}

std::vector<float> Backend::to_host(const float* data, Index count) {
  std::vector<float> values(count);
  read(data, values);
  return values;
}

void apply_tail(Device& device, const Convolution& p, Addends addends, float* y) {
  if (!p.has_bias && !p.has_addend && p.slope == 1) return;
  apply_affine(device, ChannelView::of({p.batch, p.out_channels, p.output.count()}, p.layout), y,
               {nullptr, addends.bias, addends.addend, p.slope, p.output_precision}, y);
}

std::vector<Index> Convolution::key(Direction direction) const {
  std::vector<Index> numbers = {static_cast<Index>(direction),
                                static_cast<Index>(layout),
                                static_cast<Index>(input_precision),
                                static_cast<Index>(output_precision),
                                batch,
                                in_channels,
                                out_channels,
                                groups};
  for (const Shape* shape : {&input, &kernel, &stride, &pad, &dilation}) {
    numbers.insert(numbers.end(), shape->begin(), shape->end());
  }
  if (direction == Direction::kForward) {
    numbers.insert(numbers.end(), {static_cast<Index>(has_bias), static_cast<Index>(has_addend),
                                   std::bit_cast<std::int32_t>(slope)});
  }
  return numbers;
}

}  // namespace lungo
