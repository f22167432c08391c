// The work in one of cuDNN's plans, as the library itself describes it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

using Index = std::int64_t;

struct PlannedTensor {
  std::array<Index, 4> dims{};
  std::array<Index, 4> strides{};
  bool is_virtual = false;
  std::uintptr_t alignment = 0;
  bool is_bf16 = false;

  std::vector<float> read(const void* memory) const;
  void write(const std::vector<float>& values, void* memory) const;
  Index bytes() const { return count() * (is_bf16 ? 2 : 4); }
  Index count() const { return dims[0] * dims[1] * dims[2] * dims[3]; }
  Index offset(Index n, Index c, Index h, Index w) const {
    return n * strides[0] + c * strides[1] + h * strides[2] + w * strides[3];
  }
};

/// By the tensors' ids.
using Pointers = std::map<Index, float*>;

class PlannedWork {
 public:
  /// From CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION.
  explicit PlannedWork(const std::string& json);

  const std::map<Index, PlannedTensor>& tensors() const { return tensors_; }
  Index batch() const { return tensors_.at(x_).dims[0]; }
  Index engine() const { return engine_; }
  bool is_bf16() const { return tensors_.at(x_).is_bf16; }
  bool is_fused() const { return bias_ >= 0; }

  /// By the definition of a convolution, sharing no code with Lungo.
  void compute(const Pointers& pointers, bool relu_passes_nan) const;
  void fill_result(const Pointers& pointers, int byte) const;

 private:
  enum class Result { kOutput, kInput, kFilters };

  Index result() const {
    return result_ == Result::kOutput ? y_ : (result_ == Result::kInput ? x_ : w_);
  }
  template <typename Visit>
  void for_each_tap(const Visit& visit) const;

  std::map<Index, PlannedTensor> tensors_;
  Result result_ = Result::kOutput;
  Index x_ = -1;
  Index w_ = -1;
  Index y_ = -1;
  Index bias_ = -1;
  bool rectifies_ = false;
  std::array<Index, 2> pad_{};
  std::array<Index, 2> stride_{};
  std::array<Index, 2> dilation_{};
  Index engine_ = -1;
};

}  // namespace stand_in
