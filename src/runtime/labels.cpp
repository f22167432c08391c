#include "runtime/labels.hpp"

#include "boxes/detections.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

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

LUNGO_KERNEL void check_label(Index i, const float* labels, Range range, BadLabel fault,
                              BadLabel* record) {
  // Caffe cuts off any fraction, and so do the layers.
  const float label = labels[i];
  const bool in_range = label > -1 && label < range.classes;
  if (in_range || (range.ignores && label == range.ignored) || !claim(&record->found)) return;
  fault.item = i;
  fault.value = label;
  *record = fault;
}

// Its item is the image. Label 0 is the background, which the layers pass over.
LUNGO_KERNEL void check_object(Index i, const GroundTruthRow* rows, float classes, BadLabel fault,
                               BadLabel* record) {
  const GroundTruthRow& row = rows[i];
  if (row.is_placeholder() || (row.label >= 0 && row.label <= classes) || !claim(&record->found))
    return;
  fault.item = row.image < 1e9F ? static_cast<Index>(row.image) : 0;
  fault.value = row.label;
  *record = fault;
}

}  // namespace

void look_for_bad_label(Device& device, const Tensor& labels, const Declaration::Labels& range,
                        int node, Index turn, BadLabel* record) {
  if (range.of_objects) {
    return parallel_for<check_object>(device, labels.count() / GroundTruthRow::kValues,
                                      reinterpret_cast<const GroundTruthRow*>(labels.data),
                                      static_cast<float>(range.classes), BadLabel{1, node, turn},
                                      record);
  }
  const Range plain{static_cast<float>(range.classes), range.ignored.has_value(),
                    static_cast<float>(range.ignored.value_or(0))};
  parallel_for<check_label>(device, labels.count(), static_cast<const float*>(labels.data), plain,
                            BadLabel{1, node, turn, 0, labels.count(), 0}, record);
}

}  // namespace lungo
