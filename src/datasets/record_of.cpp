#include "datasets/record_of.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "data/text_codes.hpp"
#include "lungo/error.hpp"

namespace lungo::datasets {
namespace {

// An image that was shrunk after labelling keeps its proportions, but for a rounded side.
bool is_in_proportion(ImageSize a, ImageSize b) {
  const Index skew = Index{a.width} * b.height - Index{b.width} * a.height;
  return std::abs(skew) <= std::max({a.width, a.height, b.width, b.height});
}

void require_ordered(const Corners& corners) {
  constexpr double kFarthest = 1e9;
  std::vector<std::string> faults;
  for (const int axis : {0, 1}) {
    if (!(std::abs(corners[axis]) + std::abs(corners[2 + axis]) < kFarthest))
      throw Error("has a corner that is far outside any image");
    if (corners[2 + axis] >= corners[axis]) continue;
    faults.push_back(fmt::format("{0}max {1:g} below {0}min {2:g}", "xy"[axis], corners[2 + axis],
                                 corners[axis]));
  }
  if (!faults.empty()) throw Error(fmt::format("has {}", fmt::join(faults, " and ")));
}

Box in_fractions(const Corners& corners, ImageSize size) {
  return {static_cast<float>(corners[0] / size.width), static_cast<float>(corners[1] / size.height),
          static_cast<float>(corners[2] / size.width),
          static_cast<float>(corners[3] / size.height)};
}

// By more than `margin`, in fractions of the image.
bool reaches_past(const Corners& corners, ImageSize size, float margin) {
  const Box box = in_fractions(corners, size);
  return std::max({-box.xmin, -box.ymin, box.xmax - 1, box.ymax - 1}) > margin;
}

void check_object(const MarkedObject& marked, ImageSize size) {
  const std::optional<Mask>& mask = marked.object.mask;
  if (mask && ImageSize{mask->width, mask->height} != size) {
    throw Error(fmt::format("has a mask of {}x{} in an image of {}x{}", mask->width, mask->height,
                            size.width, size.height));
  }
  require_ordered(marked.corners);
}

Error as_one_fault(std::vector<std::string> faults) {
  constexpr std::size_t kMostShown = 20;
  if (faults.size() > kMostShown) {
    faults[kMostShown] = fmt::format("and {} more", faults.size() - kMostShown);
    faults.resize(kMostShown + 1);
  }
  return Error(fmt::format("{}", fmt::join(faults, "; ")));
}

CornerSigns corner_signs_of(const MarkedObject& marked, ImageSize size) {
  if (!marked.as_written) return {};
  const Corners& written = *marked.as_written;
  if (written[2] <= written[0] || written[3] <= written[1] || reaches_past(written, size, 0.01F))
    return {.boxes = 1};
  const Object& object = marked.object;
  const Box as_corners = in_fractions(written, size);
  const Box as_size = in_fractions(marked.corners, size);
  const bool overhangs = reaches_past(marked.corners, size, 0.05F);
  bool agrees = false;
  if (object.has_outline()) {
    const Box outline = in_fractions(
        object.mask ? corners_of(object.mask->bounds()) : corners_around(object.polygons), size);
    agrees = iou(outline, as_corners) > 0.9F && iou(outline, as_size) < 0.7F;
  } else if (object.area) {
    const double area = (written[2] - written[0]) * (written[3] - written[1]);
    agrees = std::abs(*object.area - area) < 0.001 * area && iou(as_corners, as_size) < 0.9F;
  }
  return {1, 1, overhangs || agrees ? 1 : 0, agrees ? 1 : 0};
}

bool are_fractions(const std::vector<MarkedObject>& objects, ImageSize size) {
  constexpr int kSmallestTellingSide = 8;
  const auto is_speck = [](const MarkedObject& marked) {
    const auto [left, top, right, bottom] = marked.corners;
    return std::max({left, top, right - left, bottom - top}) <= 1 && right > left && bottom > top;
  };
  return !objects.empty() && std::max(size.width, size.height) >= kSmallestTellingSide &&
         std::ranges::all_of(objects, is_speck);
}

// The tool showed the image as it is stored, which its size gives away.
void turn_upright(Annotation& annotation, int orientation) {
  const ImageSize stored = annotation.size;
  for (MarkedObject& marked : annotation.objects) {
    if (reaches_past(marked.corners, stored, 0.05F) &&
        !reaches_past(marked.corners, {stored.height, stored.width}, 0.01F)) {
      throw Error(fmt::format(
          "it says that the image is {0}x{1}, as before its EXIF orientation is applied, but {2} "
          "fits only {1}x{0}; correct the size",
          stored.width, stored.height, marked.describe()));
    }
    Object& object = marked.object;
    marked.corners =
        corners_around({upright_points(rectangle_of(marked.corners), stored, orientation)});
    for (Polygon& polygon : object.polygons) polygon = upright_points(polygon, stored, orientation);
    if (object.mask) {
      object.mask = Mask::from_pixels(upright(image_of(*object.mask), orientation).pixels,
                                      stored.height, stored.width);
    }
    if (object.xywh) object.xywh = xywh_of(marked.corners);
  }
  annotation.size = {stored.height, stored.width};
}

}  // namespace

CornerSigns& CornerSigns::operator+=(const CornerSigns& more) {
  boxes += more.boxes;
  possible += more.possible;
  likely += more.likely;
  certain += more.certain;
  return *this;
}

bool CornerSigns::are_convincing() const {
  // A real dataset has a few empty boxes, and a few that overhang.
  constexpr Index kFewest = 4;
  return possible > 0.95 * static_cast<double>(boxes) &&
         (2 * certain > boxes || (likely >= kFewest && 4 * likely >= boxes));
}

AnnotatedRecord record_of(Annotation annotation, ImageSize upright, int orientation,
                          const ClassTable& classes, Remarks& remarks) {
  if (!annotation.size.known()) annotation.size = upright;
  remarks.is_in_fractions = are_fractions(annotation.objects, annotation.size);
  remarks.has_keypoints = annotation.has_keypoints;
  std::vector<MarkedObject> kept;
  for (MarkedObject& marked : annotation.objects) {
    try {
      check_object(marked, annotation.size);
      remarks.corner_signs += corner_signs_of(marked, annotation.size);
      const std::optional<int> label = classes.label_of(marked.class_name);
      if (!label) continue;
      marked.object.label = *label;
      kept.push_back(std::move(marked));
    } catch (const Error& fault) {
      annotation.faults.push_back(marked.describe() + " " + fault.diagnostics().front().message);
    }
  }
  if (!annotation.faults.empty()) throw as_one_fault(std::move(annotation.faults));
  annotation.objects = std::move(kept);

  const ImageSize& size = annotation.size;
  if (!annotation.may_be_stretched && !is_in_proportion(size, upright)) {
    if (orientation <= 4 || !is_in_proportion(size, {upright.height, upright.width})) {
      throw Error(fmt::format(
          "it says that the image is {}x{}, but it is {}x{}; use the image that was labelled, "
          "or correct the size",
          size.width, size.height, upright.width, upright.height));
    }
    turn_upright(annotation, orientation);
    remarks.labelled_before_turn = true;
  }
  remarks.rescaled = size != upright && !annotation.may_be_stretched;

  AnnotatedRecord record{.width = size.width,
                         .height = size.height,
                         .image_id = annotation.image_id,
                         .file_name = annotation.image_name};
  if (record.image_id.empty() && !record.file_name.empty())
    record.image_id = json_string(std::filesystem::path(record.file_name).stem());
  remarks.dropped = std::move(annotation.dropped);
  for (MarkedObject& marked : annotation.objects) {
    const Box box = in_fractions(marked.corners, size);
    if (box.clipped().empty()) {
      remarks.dropped.push_back(fmt::format("{} {}: [{:g}]", marked.describe(),
                                            box.empty() ? "has no area" : "is outside the image",
                                            fmt::join(marked.corners, ", ")));
      continue;
    }
    // Less than this comes of rounding.
    constexpr float kNearlyAll = 0.999F;
    if (coverage(box, box.clipped()) < kNearlyAll) remarks.reaches_outside = true;
    marked.object.box = annotation.clips ? box.clipped() : box;
    record.objects.push_back(std::move(marked.object));
  }
  return record;
}

}  // namespace lungo::datasets
