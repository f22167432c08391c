#include "runtime/labels.hpp"

#include <cmath>

#include "boxes/detections.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

constexpr int kMostImages = 1 << 24;

// True for exactly one caller.
LUNGO_KERNEL bool claim(int* flag) {
#ifdef __CUDA_ARCH__
  return atomicExch(flag, 1) == 0;
#else
  return __atomic_exchange_n(flag, 1, __ATOMIC_RELAXED) == 0;
#endif
}

struct Range {
  float classes;
  bool ignores;
  float ignored;
};

// The flag is the claim's alone, since other threads may be trying for it.
LUNGO_KERNEL void report(BadLabel fault, Index item, float value, BadLabel* record) {
  if (!claim(&record->found)) return;
  record->node = fault.node;
  record->turn = fault.turn;
  record->item = item;
  record->value = value;
}

LUNGO_KERNEL void check_label(Index i, const float* labels, Range range, BadLabel fault,
                              BadLabel* record) {
  // Caffe cuts off any fraction, and so do the layers.
  const float label = labels[i];
  const bool in_range = label > -1 && label < range.classes;
  if (!in_range && !(range.ignores && label == range.ignored)) report(fault, i, label, record);
}

struct ObjectRange {
  float first;
  float last;
  bool passes_over_zero;
  float background;
  float images;
};

// Its item is the image.
LUNGO_KERNEL void check_object(Index i, const GroundTruthRow* rows, const ObjectRange& range,
                               BadLabel fault, BadLabel* record) {
  const GroundTruthRow& row = rows[i];
  if (row.is_placeholder()) return;
  const float label = std::floor(row.label);
  const bool is_known =
      (label >= range.first && label <= range.last && label != range.background) ||
      (range.passes_over_zero && label == 0);
  if (is_known && row.image < range.images) return;
  report(fault, static_cast<Index>(row.image < kMostImages ? row.image : kMostImages), row.label,
         record);
}

}  // namespace

void look_for_bad_label(Device& device, const Tensor& labels, const Declaration::Labels& range,
                        int node, Index turn, BadLabel* record) {
  if (range.of_objects) {
    const ObjectRange objects{
        static_cast<float>(range.first), static_cast<float>(range.first + range.classes - 1),
        range.passes_over_zero, static_cast<float>(range.background.value_or(range.first - 1)),
        static_cast<float>(range.images.value_or(kMostImages))};
    return parallel_for<check_object>(device, labels.count() / GroundTruthRow::kValues,
                                      reinterpret_cast<const GroundTruthRow*>(labels.data), objects,
                                      BadLabel{1, node, turn}, record);
  }
  const Range plain{static_cast<float>(range.classes), range.ignored.has_value(),
                    static_cast<float>(range.ignored.value_or(0))};
  parallel_for<check_label>(device, labels.count(), static_cast<const float*>(labels.data), plain,
                            BadLabel{1, node, turn}, record);
}

}  // namespace lungo
