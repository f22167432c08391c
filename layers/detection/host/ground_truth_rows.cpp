#include "layers/detection/ground_truth_rows.hpp"

#include <fmt/core.h>

#include "layer/sample_fault.hpp"

namespace lungo {

void require_rows(const Shape& shape, int input, int values, const char* what) {
  if (shape.rank() > 0 && shape[shape.rank() - 1] == values) return;
  throw Error(fmt::format("bottom {} must hold {} in rows of {} values, but has shape {}",
                          input + 1, what, values, shape.str()),
              "check the order of its bottoms; labelled boxes come from an AnnotatedData layer");
}

void check_truths(std::span<const GroundTruthRow> rows, int input, const LabelRange& range) {
  constexpr float kMostImages = 1 << 24;
  for (const GroundTruthRow& row : rows) {
    if (row.is_placeholder()) continue;
    if (!(row.image < kMostImages)) {
      throw Error(fmt::format("a labelled box belongs to image {}", row.image),
                  "number the images of a batch from 0");
    }
    const auto image = static_cast<Index>(row.image);
    if (!(row.label >= 0 && row.label < static_cast<float>(range.classes))) {
      throw SampleFault(input, image,
                        fmt::format("has an object with label {}, but `num_classes` is {}",
                                    row.label, range.classes),
                        kNumberClassesRemedy);
    }
    if (static_cast<Index>(row.label) == range.background) {
      throw SampleFault(input, image,
                        fmt::format("has an object with label {}, the background's", row.label),
                        "number the classes from 1, or change `background_label_id`");
    }
  }
}

}  // namespace lungo
