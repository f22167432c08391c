#include "stand_in/planned_work.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

namespace stand_in {
namespace {

Index id_in(const nlohmann::json& node, const char* name, const char* other_name = "") {
  return std::stoll(node.at(node.contains(name) ? name : other_name).get<std::string>());
}

void require(bool holds, const nlohmann::json& node) {
  if (!holds) throw std::runtime_error("the stand-in GPU cannot compute " + node.dump());
}

}  // namespace

std::vector<float> PlannedTensor::read(const void* memory) const {
  std::vector<float> values(count());
  if (!is_bf16) std::memcpy(values.data(), memory, bytes());
  for (Index i = 0; is_bf16 && i < count(); ++i)
    values[i] =
        std::bit_cast<float>(std::uint32_t{static_cast<const std::uint16_t*>(memory)[i]} << 16);
  return values;
}

void PlannedTensor::write(const std::vector<float>& values, void* memory) const {
  if (!is_bf16) std::memcpy(memory, values.data(), bytes());
  for (Index i = 0; is_bf16 && i < count(); ++i) {
    int exponent = 0;
    const float fraction = std::frexp(values[i], &exponent);
    const float nearest = std::ldexp(std::nearbyint(fraction * 256) / 256, exponent);
    static_cast<std::uint16_t*>(memory)[i] = std::bit_cast<std::uint32_t>(nearest) >> 16;
  }
}

PlannedWork::PlannedWork(const std::string& json) {
  const nlohmann::json plan = nlohmann::json::parse(json);
  engine_ = plan.at("engine").at("engineId");
  for (const auto& tensor : plan.at("operationGraph").at("tensors")) {
    tensors_[id_in(tensor, "name")] = {tensor.at("dim"), tensor.at("stride"),
                                       tensor.at("isVirtual"), tensor.at("ptrAlignment"),
                                       tensor.at("dataType") == "CUDNN_DATA_BFLOAT16"};
    require(tensor.at("stride")[1] == 1, tensor);
  }
  for (const auto& node : plan.at("operationGraph").at("nodes")) {
    const std::string mode = node.at(node.contains("mode") ? "mode" : "pointwiseMode");
    if (mode == "CUDNN_CROSS_CORRELATION") {
      require(node.at("alpha") == 1 && node.at("beta") == 0, node);
      if (node.contains("dX")) result_ = Result::kInput;
      if (node.contains("dW")) result_ = Result::kFilters;
      x_ = id_in(node, "X", "dX");
      w_ = id_in(node, "W", "dW");
      y_ = id_in(node, "Y", "dY");
      pad_ = node.at("pad");
      stride_ = node.at("stride");
      dilation_ = node.at("dilation");
      continue;
    }
    require(id_in(node, "X") == y_ && !rectifies_, node);
    y_ = id_in(node, "Y");
    rectifies_ = mode == "CUDNN_POINTWISE_RELU_FWD";
    require(rectifies_ || mode == "CUDNN_POINTWISE_ADD", node);
    if (!rectifies_) bias_ = id_in(node, "B");
  }
}

// Calls `visit(x_offset, w_offset, y_offset)` for the first input channel of each group, with each
// tap and each output.
template <typename Visit>
void PlannedWork::for_each_tap(const Visit& visit) const {
  const PlannedTensor& x = tensors_.at(x_);
  const PlannedTensor& w = tensors_.at(w_);
  const PlannedTensor& y = tensors_.at(y_);
  const Index outputs_in_group = w.dims[0] / (x.dims[1] / w.dims[1]);
  for (Index pixel = 0; pixel < y.count() / y.dims[1]; ++pixel) {
    const Index n = pixel / (y.dims[2] * y.dims[3]);
    const Index row = pixel / y.dims[3] % y.dims[2];
    const Index column = pixel % y.dims[3];
    for (Index tap = 0; tap < w.dims[2] * w.dims[3]; ++tap) {
      const Index r = tap / w.dims[3];
      const Index s = tap % w.dims[3];
      const Index in_row = row * stride_[0] - pad_[0] + r * dilation_[0];
      const Index in_column = column * stride_[1] - pad_[1] + s * dilation_[1];
      if (in_row < 0 || in_row >= x.dims[2] || in_column < 0 || in_column >= x.dims[3]) continue;
      for (Index k = 0; k < w.dims[0]; ++k) {
        visit(x.offset(n, k / outputs_in_group * w.dims[1], in_row, in_column),
              w.offset(k, 0, r, s), y.offset(n, k, row, column));
      }
    }
  }
}

void PlannedWork::fill_result(const Pointers& pointers, int byte) const {
  std::memset(pointers.at(result()), byte, tensors_.at(result()).bytes());
}

void PlannedWork::compute(const Pointers& pointers, bool relu_passes_nan) const {
  const PlannedTensor& out = tensors_.at(result());
  std::vector<double> sums(out.count());
  const std::vector<float> x = tensors_.at(x_).read(pointers.at(x_));
  const std::vector<float> w = tensors_.at(w_).read(pointers.at(w_));
  const std::vector<float> y = tensors_.at(y_).read(pointers.at(y_));
  const Index channels = tensors_.at(w_).dims[1];
  for_each_tap([&](Index at_x, Index at_w, Index at_y) {
    if (result_ == Result::kOutput) {
      sums[at_y] += std::transform_reduce(&x[at_x], &x[at_x] + channels, &w[at_w], 0.0);
      return;
    }
    double* to = &sums[result_ == Result::kInput ? at_x : at_w];
    const float* other = result_ == Result::kInput ? &w[at_w] : &x[at_x];
    for (Index c = 0; c < channels; ++c) to[c] += y[at_y] * other[c];
  });

  const std::vector<float> bias =
      is_fused() ? tensors_.at(bias_).read(pointers.at(bias_)) : std::vector<float>();
  std::vector<float> values(out.count());
  for (Index i = 0; i < out.count(); ++i) {
    const double value = sums[i] + (is_fused() ? bias[i % out.dims[1]] : 0);
    const bool is_cut = rectifies_ && (relu_passes_nan ? value < 0 : !(value >= 0));
    values[i] = is_cut ? 0 : static_cast<float>(value);
  }
  out.write(values, pointers.at(result()));
}

}  // namespace stand_in
