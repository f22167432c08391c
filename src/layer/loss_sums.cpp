#include "layer/loss_sums.hpp"

#include "device/alignment.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

constexpr float divisor(float count) {
  return count > 1 ? count : 1;
}

struct ValueAndCount {
  LUNGO_KERNEL Pair operator()(Index i, Index /*c*/) const {
    return {terms.values[i], terms.counts[i]};
  }
  Terms terms;
};

struct Divide {
  LUNGO_KERNEL void operator()(Index /*c*/, double sum, double count) const {
    tally->sum = static_cast<float>(sum);
    tally->count = static_cast<float>(count);
    *result = tally->sum / divisor(tally->count);
  }
  Tally* tally;
  float* result;
};

LUNGO_KERNEL void divide_gradient(Index /*i*/, const float* result_gradient, Tally* tally) {
  tally->term_gradient = *result_gradient / divisor(tally->count);
}

LUNGO_KERNEL void add_tally(Index /*i*/, const Tally* tally, float* total) {
  total[0] += tally->sum;
  total[1] += tally->count;
}

LUNGO_KERNEL void divide_total(Index /*i*/, const float* total, Divide divide) {
  divide(0, total[0], total[1]);
}

}  // namespace

Index terms_floats(const Device& device, Index count) {
  return 2 * aligned(count) + sum_scratch_floats(device, ChannelView::whole(count));
}

Terms terms_in(float* memory, Index count) {
  return {memory, memory + aligned(count)};
}

void total_terms(Device& device, float* memory, Index count, Tally* tally, float* result) {
  sum_channels(device, ChannelView::whole(count), ValueAndCount{terms_in(memory, count)},
               Divide{tally, result}, {memory + 2 * aligned(count)});
}

void add_to_total(Device& device, const Tally* tally, float* total) {
  parallel_for<add_tally>(device, 1, tally, total);
}

void adopt_total(Device& device, const float* total, Tally* tally, float* result) {
  parallel_for<divide_total>(device, 1, total, Divide{tally, result});
}

void share_gradient(Device& device, const float* result_gradient, Tally* tally) {
  parallel_for<divide_gradient>(device, 1, result_gradient, tally);
}

}  // namespace lungo
