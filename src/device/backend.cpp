#include "device/backend.hpp"

#include <omp.h>

#include <algorithm>
#include <array>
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

void detail::throw_wrong_type(DataType held, DataType asked) {
  constexpr std::array kNames = {"float32", "bf16", "int8"};
  throw Error(std::string("a tensor of ") + kNames.at(static_cast<int>(held)) + " was taken for " +
                  kNames.at(static_cast<int>(asked)),
              "choose the kernel by the tensor's `type`, as `with_views` does");
}

std::vector<Index> Convolution::key(Direction direction) const {
  std::vector<Index> numbers = {static_cast<Index>(direction),
                                static_cast<Index>(layout),
                                static_cast<Index>(input_type),
                                static_cast<Index>(output_type),
                                batch,
                                in_channels,
                                out_channels,
                                groups};
  for (const Shape* shape : {&input, &kernel, &stride, &pad, &dilation}) {
    numbers.insert(numbers.end(), shape->begin(), shape->end());
  }
  if (direction == Direction::kForward) {
    // Its value at one point tells two activations of a kind apart.
    numbers.insert(numbers.end(),
                   {static_cast<Index>(has_bias), static_cast<Index>(has_addend),
                    static_cast<Index>(prepared_filters), static_cast<Index>(activation.index()),
                    std::bit_cast<std::int32_t>(value_at(activation, -1))});
  }
  return numbers;
}

}  // namespace lungo
