#include "predict/detector.hpp"

#include <algorithm>

#include "boxes/detections.hpp"
#include "boxes/nms.hpp"
#include "data/label_map.hpp"

namespace lungo {
namespace {

std::vector<int> tile_starts(int length, int side) {
  if (length <= side) return {0};
  const Index gaps = divide_up(length - side, std::max(side * 3 / 4, 1));
  std::vector<int> starts;
  for (Index i = 0; i <= gaps; ++i) starts.push_back(static_cast<int>(i * (length - side) / gaps));
  return starts;
}

bool is_cut(const Box& box, augment::Rectangle tile, augment::Size image) {
  const auto near_an_end = [](float low, float high, int start, int length, int whole) {
    const float margin = 0.01F * static_cast<float>(length);
    return (start > 0 && low < margin) ||
           (start + length < whole && high > static_cast<float>(length) - margin);
  };
  return near_an_end(box.xmin, box.xmax, tile.left, tile.width, image.width) ||
         near_an_end(box.ymin, box.ymax, tile.top, tile.height, image.height);
}

// A mask spans its own box, so pieces that have masks are not joined: the best one stays.
std::vector<Detection> joined(std::vector<Detection> pieces, const std::vector<Detection>& uncut) {
  sort_by_score(pieces);
  std::vector<Detection> objects;
  for (const Detection& piece : pieces) {
    const auto holds = [&](const Detection& other, float share) {
      return other.label == piece.label && coverage(piece.box, other.box) > share;
    };
    if (std::ranges::any_of(uncut, [&](const Detection& other) { return holds(other, 0.5F); }))
      continue;
    const auto same = std::find_if(objects.begin(), objects.end(),
                                   [&](const Detection& other) { return holds(other, 0.2F); });
    if (same == objects.end()) {
      objects.push_back(piece);
    } else if (!same->mask) {
      same->box = enclosure(same->box, piece.box);
    }
  }
  return objects;
}

}  // namespace

const Blobs::value_type* find_detections(const Blobs& blobs) {
  const auto found = std::find_if(blobs.rbegin(), blobs.rend(), [](const auto& blob) {
    const Shape& shape = blob.second.shape;
    return shape.rank() == 4 && shape.count(0, 2) == 1 && shape[3] == DetectionRow::kValues;
  });
  return found == blobs.rend() ? nullptr : &*found;
}

std::vector<Detection> detections_in(const Blobs& blobs, const augment::Frame& frame,
                                     augment::Size image) {
  const Array& rows = find_detections(blobs)->second;
  DetectorOutput output{rows.values};
  for (const auto& [name, blob] : blobs) {
    const Shape& shape = blob.shape;
    if (&blob == &rows || shape.rank() != 4 || shape[0] != rows.shape[2] || shape[1] != 1 ||
        shape[2] != shape[3])
      continue;
    output.masks = blob.values;
    output.mask_side = static_cast<int>(shape[3]);
  }
  return detections_in(output, 0, frame, image);
}

std::optional<Index> detector_classes(const Params& net) {
  struct Field {
    const char* options;
    const char* name;
    Index backgrounds;
  };
  for (const Params& layer : net.children("layer")) {
    for (const Field& field :
         {Field{"detection_output_param", "num_classes", 1},
          Field{"roi_targets_param", "num_classes", 1}, Field{"yolo_param", "classes", 0},
          Field{"anchor_free_output_param", "classes", 0},
          Field{"yolov3_detection_output_param", "num_classes", 0}}) {
      const Params options = layer.child(field.options);
      if (options.has(field.name)) return options.get<Index>(field.name) - field.backgrounds;
    }
  }
  return std::nullopt;
}

std::vector<std::string> with_background(std::vector<std::string> names) {
  if (!names.empty() && !means_background(names[0])) names.insert(names.begin(), kBackgroundName);
  return names;
}

std::vector<augment::Rectangle> tiles_of(augment::Size image, int side) {
  std::vector<augment::Rectangle> tiles;
  for (const int top : tile_starts(image.height, side)) {
    for (const int left : tile_starts(image.width, side))
      tiles.push_back({left, top, std::min(side, image.width), std::min(side, image.height)});
  }
  return tiles;
}

void TiledDetections::add(augment::Rectangle tile, std::vector<Detection> found) {
  for (Detection& detection : found) {
    std::vector<Detection>& list = is_cut(detection.box, tile, image_) ? cut_ : found_;
    detection.box =
        detection.box.shifted(static_cast<float>(tile.left), static_cast<float>(tile.top));
    list.push_back(std::move(detection));
  }
}

std::vector<Detection> TiledDetections::merged() const {
  std::vector<ScoredBox> boxes;
  for (const Detection& each : found_)
    boxes.push_back({each.score, each.label, static_cast<int>(boxes.size()), each.box});
  std::vector<Detection> kept;
  for (const ScoredBox& box : suppress(std::move(boxes), {.threshold = 0.5F}))
    kept.push_back(found_[box.index]);
  for (Detection& whole : joined(cut_, kept)) kept.push_back(std::move(whole));
  sort_by_score(kept);
  return kept;
}

}  // namespace lungo
