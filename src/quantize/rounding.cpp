#include "quantize/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "device/int8.hpp"

namespace lungo::quantize {
namespace {

float largest_of(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// Weights that are all zero, or nearly, still need one to divide by.
float usable_scale(float scale) {
  return std::max(scale, std::numeric_limits<float>::min());
}

// Babai's nearest plane, as in GPTQ: each weight is rounded from where it would undo, in the
// layer's output, the errors of those before it. That is also how one that has to be cut is made up
// for.
void round_filter(std::span<const float> filter, float scale, const Int8Order& order,
                  const std::vector<Correlations::Block>& blocks, std::span<float> whole) {
  std::vector<float> room(order.totals(), Int8Order::kLargestRun);
  const auto room_for = [&](Index at, float weight) -> float& {
    return room[order.total_of(at / order.taps, at % order.taps, weight)];
  };
  // Each has its own share of its run set aside, so that none is cut by much.
  const auto share_of = [&](Index at) { return std::floor(std::abs(filter[at]) / scale); };
  for (Index at = 0; at < std::ssize(filter); ++at) room_for(at, filter[at]) -= share_of(at);

  std::vector<float> errors;
  for (const Correlations::Block& block : blocks) {
    errors.assign(block.size, 0);
    for (Index i = block.size; i-- > 0;) {
      const float* row = &block.matrix[i * block.size];
      const Index at = block.first + i;
      const float wanted = whole_weight((filter[at] - errors[i] / row[i]) / scale);
      room_for(at, filter[at]) += share_of(at);
      float& left = room_for(at, wanted);
      whole[at] = activations::clip(wanted, -left, left);
      left -= std::abs(whole[at]);
      const float error = whole[at] * scale - filter[at];
      for (Index j = 0; j < i; ++j) errors[j] += error * row[j];
    }
  }
}

}  // namespace

std::vector<StoredBlob> quantized_blobs(const std::vector<StoredBlob>& blobs,
                                        const Correlations& input) {
  const Shape& shape = blobs[0].shape;
  const Index size = shape.count(1);
  const Int8Order order{shape[1], shape.count(2)};
  const std::vector<Correlations::Block> blocks = input.factored();
  StoredBlob whole{shape, std::vector<float>(shape.count())};
  StoredBlob scales{{shape[0]}, std::vector<float>(shape[0])};
  StoredBlob biases = blobs.size() > 1 ? blobs[1] : scales;
  for (Index f = 0; f < shape[0]; ++f) {
    const auto filter = std::span(blobs[0].values).subspan(f * size, size);
    scales.values[f] = usable_scale(std::max(largest_of(filter) / kLargestInt8Weight,
                                             order.largest_run(filter) / Int8Order::kLargestRun));
    const auto rounded = std::span(whole.values).subspan(f * size, size);
    round_filter(filter, scales.values[f], order, blocks, rounded);
    double drift = 0;
    for (Index i = 0; i < size; ++i)
      drift += (rounded[i] * scales.values[f] - filter[i]) * input.mean_at(i);
    biases.values[f] -= static_cast<float>(drift);
  }
  for (const float weight : whole.values) whole.bytes.push_back(static_cast<std::int8_t>(weight));
  return {whole, scales, biases};
}

StoredBlob rounded_to_bytes(const StoredBlob& blob) {
  const Index size = blob.shape.count(1);
  StoredBlob rounded{blob.shape};
  for (Index first = 0; first < blob.shape.count(); first += size) {
    const auto slice = std::span(blob.values).subspan(first, size);
    const float scale = rounded.scales.emplace_back(usable_scale(largest_of(slice) / 127));
    for (const float weight : slice) {
      const float whole = std::nearbyint(weight / scale);
      rounded.bytes.push_back(static_cast<std::int8_t>(whole));
      rounded.values.push_back(whole * scale);
    }
  }
  return rounded;
}

}  // namespace lungo::quantize
