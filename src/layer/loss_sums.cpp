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
    loss_sums->sum = static_cast<float>(sum);
    loss_sums->count = static_cast<float>(count);
    *result = loss_sums->sum / divisor(loss_sums->count);
  }
  LossSums* loss_sums;
  float* result;
};

LUNGO_KERNEL void divide_gradient(Index /*i*/, const float* result_gradient, LossSums* loss_sums) {
  loss_sums->term_gradient = *result_gradient / divisor(loss_sums->count);
}

LUNGO_KERNEL void add_tally(Index /*i*/, const LossSums* loss_sums, float* total) {
  total[0] += loss_sums->sum;
  total[1] += loss_sums->count;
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

void total_terms(Device& device, float* memory, Index count, LossSums* loss_sums, float* result) {
  sum_channels(device, ChannelView::whole(count), ValueAndCount{terms_in(memory, count)},
               Divide{loss_sums, result}, {memory + 2 * aligned(count)});
}

void add_to_total(Device& device, const LossSums* loss_sums, float* total) {
  parallel_for<add_tally>(device, 1, loss_sums, total);
}

void adopt_total(Device& device, const float* total, LossSums* loss_sums, float* result) {
  parallel_for<divide_total>(device, 1, total, Divide{loss_sums, result});
}

void share_gradient(Device& device, const float* result_gradient, LossSums* loss_sums) {
  parallel_for<divide_gradient>(device, 1, result_gradient, loss_sums);
}

}  // namespace lungo
