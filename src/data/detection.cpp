#include "data/detection.hpp"

#include <algorithm>
#include <cmath>

namespace lungo {
namespace {

std::array<double, 4> xywh_of(const Box& box) {
  return {box.xmin, box.ymin, box.width(), box.height()};
}

SoftMask mask_of(const DetectorOutput& output, std::size_t row, bool mirrored) {
  const auto side = static_cast<std::size_t>(output.mask_side);
  const std::span<const float> values = output.masks.subspan(row * side * side, side * side);
  SoftMask mask{output.mask_side, {values.begin(), values.end()}};
  for (auto line = mask.values.begin(); mirrored && line != mask.values.end(); line += mask.side)
    std::reverse(line, line + mask.side);
  return mask;
}

}  // namespace

std::optional<DetectionRow> DetectorOutput::row(std::size_t i, Index image) const {
  const float* values = &rows[i * DetectionRow::kValues];
  const DetectionRow row{values[0], values[1], values[2], Box::at(values + 3)};
  if (row.image != static_cast<float>(image) || !(row.label >= 0 && row.label < 1e9F) ||
      std::isnan(row.score))
    return std::nullopt;
  return row;
}

void sort_by_score(std::vector<Detection>& detections) {
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
}

std::vector<Detection> detections_in(const DetectorOutput& output, Index image,
                                     const augment::Frame& frame, augment::Size size) {
  const auto width = static_cast<float>(size.width);
  const auto height = static_cast<float>(size.height);
  std::vector<Detection> detections;
  for (std::size_t i = 0; i < output.size(); ++i) {
    const std::optional<DetectionRow> row = output.row(i, image);
    if (!row) continue;
    const Box whole = frame.to_source(row->box).scaled(width, height);
    const Box box = whole.clipped(width, height);
    if (box.empty()) continue;
    detections.push_back({static_cast<int>(row->label), row->score, box});
    if (output.mask_side == 0) continue;
    // The mask spans the box as the net gave it, which may reach into a letterbox's padding.
    const SoftMask mask = mask_of(output, i, frame.place.width() < 0);
    detections.back().mask = box == whole ? mask : mask.cropped(seen_through(whole, box));
  }
  sort_by_score(detections);
  return detections;
}

std::vector<CocoInstance> coco_objects(const AnnotatedRecord& record, augment::Size size,
                                       bool with_masks) {
  std::vector<CocoInstance> objects;
  for (const Object& object : record.objects) {
    const Box box =
        object.box.scaled(static_cast<float>(size.width), static_cast<float>(size.height));
    CocoInstance instance{.label = object.label,
                          .xywh = object.xywh.value_or(xywh_of(box)),
                          .crowd = object.crowd,
                          .ignored = object.difficult};
    if (with_masks) {
      instance.mask = Mask::from_pixels(augment::SceneObject{object, size}.pixels(size), size.width,
                                        size.height);
    }
    instance.area = instance.xywh[2] * instance.xywh[3];
    if (object.area) {
      instance.area = *object.area;
    } else if (object.has_outline()) {
      instance.area = static_cast<double>(object.outline(size.width, size.height).area());
    }
    objects.push_back(std::move(instance));
  }
  return objects;
}

CocoInstance coco_detection(const Detection& detection, augment::Size size) {
  CocoInstance instance{.label = detection.label,
                        .xywh = xywh_of(detection.box),
                        .area = detection.box.area(),
                        .score = detection.score};
  if (!detection.mask) return instance;
  instance.mask = detection.mask->pasted(detection.box, size.width, size.height);
  instance.area = static_cast<double>(instance.mask->area());
  return instance;
}

}  // namespace lungo
