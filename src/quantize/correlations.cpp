#include "quantize/correlations.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lungo/random.hpp"

namespace lungo::quantize {
namespace {

constexpr Index kLargestBlock = 576;
constexpr Index kWindowsInPass = 1024;

// Cholesky's method. The diagonal is raised, the more the fewer windows there were, so that chance
// correlations count for little and a channel that never varies divides nothing by zero. Returns
// false if rounding has left too little of the covariances.
bool factor(Correlations::Block& block, Index windows) {
  const Index n = block.size;
  double mean = 0;
  for (Index i = 0; i < n; ++i) mean += block.matrix[i * n + i] / static_cast<double>(n);
  std::vector<double> lower(block.matrix.size());
  std::ranges::transform(block.matrix, lower.begin(), [&](float one) { return one / mean; });
  const double doubt = 0.01 + 0.1 * static_cast<double>(n) / static_cast<double>(windows);
  for (Index i = 0; i < n; ++i) {
    double* row = &lower[i * n];
    row[i] += doubt * row[i] + 1e-4;
    for (Index j = 0; j <= i; ++j) {
      const double rest = row[j] - std::transform_reduce(row, row + j, &lower[j * n], 0.0);
      row[j] = j < i ? rest / lower[j * n + j] : std::sqrt(rest);
    }
    if (!std::isnormal(row[i])) return false;
  }
  std::ranges::copy(lower, block.matrix.begin());
  return mean > 0;
}

void forget_correlations(Correlations::Block& block) {
  for (Index i = 0; i < std::ssize(block.matrix); ++i)
    block.matrix[i] = i % (block.size + 1) == 0 ? 1 : 0;
}

}  // namespace

Correlations::Correlations(const Shape& filters, const Shape& dilation)
    : kernel_(filters.slice(2)), dilation_(dilation), totals_(filters.count(1)) {
  const Index size = filters.count(1);
  const Index count = divide_up(size, kLargestBlock);
  for (Index i = 0; i < count; ++i) {
    const Index first = size * i / count;
    const Index length = size * (i + 1) / count - first;
    sums_.push_back({first, length, std::vector<float>(length * length)});
  }
}

// The window is centred on the pixel, with zeros beyond the image.
void Correlations::copy_window(const Tensor& x, Index pixel, const Block& block, float* to) const {
  const Index height = x.shape[2];
  const Index width = x.shape[3];
  const Index taps = kernel_.count();
  const Index channel_step = x.stride(1);
  const float* image = x.data + pixel / (height * width) * x.stride(0);
  for (Index tap = 0; tap < taps; ++tap) {
    const Index row = pixel / width % height + (tap / kernel_[1] - kernel_[0] / 2) * dilation_[0];
    const Index column = pixel % width + (tap % kernel_[1] - kernel_[1] / 2) * dilation_[1];
    const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
    const Index at = row * x.stride(2) + column * x.stride(3);
    for (Index c = divide_up(std::max<Index>(block.first - tap, 0), taps);
         c * taps + tap < block.first + block.size; ++c)
      to[c * taps + tap - block.first] = is_inside ? image[at + c * channel_step] : 0;
  }
}

void Correlations::add(Device& cpu, const Tensor& x) {
  const Index pixels = x.shape[0] * x.shape.count(2);
  const Index count = std::min(pixels, kWindowsInPass);
  const Random random(windows_);
  std::vector<float> windows;
  for (Block& block : sums_) {
    windows.resize(count * block.size);
    for (Index i = 0; i < count; ++i)
      copy_window(x, count < pixels ? random.below(i, pixels) : i, block, &windows[i * block.size]);
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < block.size; ++j)
        totals_[block.first + j] += windows[i * block.size + j];
    }
    cpu.multiply({.m = block.size, .n = block.size, .k = count, .transpose_a = true, .beta = 1},
                 windows.data(), windows.data(), block.matrix.data());
  }
  windows_ += count;
}

std::vector<Correlations::Block> Correlations::factored() const {
  std::vector<Block> blocks = sums_;
  for (Block& block : blocks) {
    for (Index i = 0; i < block.size; ++i) {
      for (Index j = 0; j <= i; ++j) {
        float& sum = block.matrix[i * block.size + j];
        sum = static_cast<float>(sum / static_cast<double>(windows_) -
                                 mean_at(block.first + i) * mean_at(block.first + j));
      }
    }
    if (!factor(block, windows_)) forget_correlations(block);
  }
  return blocks;
}

}  // namespace lungo::quantize
