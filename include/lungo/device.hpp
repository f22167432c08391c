// The CPU or a GPU, as a layer sees it.
#pragma once

#include <span>

#include "lungo/tensor.hpp"

namespace lungo {

/// c = alpha * a * b + beta * c, where a is m x k and b is k x n after any transposing. Matrices
/// are dense and row-major, and those of a batch follow each other. With beta 0, c is not read.
struct MatrixProduct {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 0;
  Index batch = 1;
};

/// A call of parallel_for with its types erased.
struct Launch {
  Index count = 0;
  bool long_items = false;  ///< Worth sharing between threads even when there are few.
  const void* functor = nullptr;
  std::size_t functor_bytes = 0;
  void (*run_on_cpu)(const void* functor, Index begin, Index end) = nullptr;
  /// Returns a cudaError_t. Null in code that nvcc did not compile.
  int (*queue_on_gpu)(const Launch&, void* stream) = nullptr;
  const unsigned char* functor_mask = nullptr;  ///< If it is known: 0 for each byte of padding.
};

/// Work runs in the order of the calls, but perhaps after they return. Use it from one thread.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual bool is_gpu() const = 0;

  /// Call parallel_for instead.
  virtual void launch(const Launch& launch) = 0;
  /// Zeros on a GPU, by which the blocks of sum_channels count themselves. They leave them so.
  virtual unsigned* arrival_counters() { return nullptr; }
  static constexpr Index kArrivalCounters = 512;

  virtual void multiply(const MatrixProduct& product, const float* a, const float* b, float* c) = 0;

  virtual void zero(float* data, Index count) = 0;
  /// Does nothing if `from` is `to`. They may not overlap otherwise.
  virtual void copy(const float* from, float* to, Index count) = 0;

  /// Between the device and ordinary memory. These wait for all earlier work, so they stall a GPU.
  virtual void read(const float* from, std::span<float> to) = 0;
  virtual void write(std::span<const float> from, float* to) = 0;
};

}  // namespace lungo
