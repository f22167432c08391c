// What the mask head should give: each object's mask within its RoI, averaged as RoIAlign does.
#include <fmt/core.h>

#include "boxes/packed_masks.hpp"
#include "layers/regions/bilinear_bins.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

enum MaskBottom { kRois, kObjects, kMasks, kInfo };

struct MaskCrops {
  Index size;
  Index images;
  Shape shape;  // Of the masks.
  const RoiRow* rois;
  const float* objects;
  const float* masks;
  const InfoRow* info;
};

constexpr float along_mask_row(const PackedMask& mask, Index row, const Tap& column) {
  return (mask.at(row, column.low) ? column.low_share() : 0) +
         (mask.at(row, column.high) ? column.high_share : 0);
}

LUNGO_KERNEL void crop_mask(Index i, const MaskCrops& crops, float* y) {
  const Index number = i / (crops.size * crops.size);
  const RoiRow& roi = crops.rois[number];
  y[i] = !roi.is_among(crops.images) && crops.objects[number] < 0 ? -1 : 0;
  const Index object = whole_within(crops.objects[number], crops.shape[0]);
  if (!roi.is_among(crops.images) || crops.objects[number] < 0 || object == crops.shape[0]) return;

  const PackedMask mask{crops.masks + object * crops.shape.count(1), crops.shape[2]};
  const InfoRow& image = crops.info[static_cast<Index>(roi.image)];
  const Index height = whole_within(image.height, crops.shape[1]);
  const Index width = whole_within(image.width, crops.shape[2] * PackedMask::kPixelsPerValue);
  const Strip rows = Strip::over(roi.box.ymin, roi.box.ymax, crops.size, 0, false);
  const Strip columns = Strip::over(roi.box.xmin, roi.box.xmax, crops.size, 0, false);
  float sum = 0;
  for (int down = 0; down < rows.samples; ++down) {
    const Tap row = rows.tap(i / crops.size % crops.size, down, height);
    for (int across = 0; row.inside && across < columns.samples; ++across) {
      const Tap column = columns.tap(i % crops.size, across, width);
      if (!column.inside) continue;
      sum += row.low_share() * along_mask_row(mask, row.low, column) +
             row.high_share * along_mask_row(mask, row.high, column);
    }
  }
  y[i] = std::min(sum * share_of_point(rows, columns), 1.0F);
}

class MaskTargets : public Layer {
 public:
  explicit MaskTargets(const LayerSpec& spec)
      : size_(positive_count(spec.params.child("mask_targets_param"), "size")) {}

  void declare(Declaration& d) const override {
    const Index rois = row_count(d, kRois, RoiRow::kValues, "RoIs");
    require_count(d, kObjects, rois, "the object of each RoI");
    row_count(d, kInfo, InfoRow::kValues, "the images' sizes");
    if (d.inputs[kMasks].rank() != 3) {
      throw Error(
          fmt::format("bottom 3 must hold packed masks, but has shape {}", d.inputs[kMasks].str()),
          "give it the fourth top of an AnnotatedData layer");
    }
    d.output({rois, 1, size_, size_});
    declare_no_gradients(d);
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const MaskCrops crops{size_,
                          c.inputs[kInfo].count() / InfoRow::kValues,
                          c.inputs[kMasks].shape,
                          items_in<RoiRow>(c.inputs[kRois]),
                          c.inputs[kObjects].data,
                          c.inputs[kMasks].data,
                          items_in<InfoRow>(c.inputs[kInfo])};
    parallel_for<crop_mask>(c.device, c.outputs[0].count(), crops, c.outputs[0].data);
  }

 private:
  Index size_;
};

const RegisterLayer<MaskTargets> kMaskTargets(
    {.name = "MaskTargets",
     .summary = "From RoIs, their objects, packed masks and `im_info`: the share of each bin of "
                "each RoI that its object covers, or -1 for a row that only pads.",
     .inputs = {4},
     .options = {"mask_targets_param"},
     .schema = R"(
  optional uint32 size = 1 [default = 28];  // Bins along each side of an RoI.)",
     .wire_number = 7033,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("packed", "size: 3",
             {some_rois(), labels({40}, 3), labels({3, 6, 1}, 1 << 16), labels({4, 3}, 9)});
     }});

}  // namespace
}  // namespace lungo
