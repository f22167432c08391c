#include "datasets/formats/label_studio_region.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace lungo::datasets {
namespace {

class BitReader {
 public:
  explicit BitReader(std::vector<double> bytes) : bytes_(std::move(bytes)) {}

  // The highest bit comes first.
  Index read(Index bits) {
    Index value = 0;
    for (; bits > 0; --bits, ++position_) {
      if (position_ / 8 >= bytes_.size()) throw Error("has an `rle` that ends too soon");
      const auto byte = static_cast<unsigned>(std::clamp(bytes_[position_ / 8], 0.0, 255.0));
      value = 2 * value + (byte >> (7 - position_ % 8) & 1U);
    }
    return value;
  }

 private:
  std::vector<double> bytes_;
  std::size_t position_ = 0;
};

// A header gives the count of values, their width and four widths for lengths. Each run then has a
// flag, which of those widths it uses, its length, and one value or all. The values are RGBA.
Mask brush_mask(const Json& rle, ImageSize size) {
  constexpr Index kChannels = 4;
  BitReader bits(numbers_of(rle, "`rle`"));
  const Index count = bits.read(32);
  if (count != kChannels * size.width * size.height)
    throw Error(fmt::format("has an `rle` that is not of {}x{} pixels", size.width, size.height));
  const Index value_bits = bits.read(5) + 1;
  std::array<Index, 4> length_bits{};
  for (Index& width : length_bits) width = bits.read(4) + 1;

  std::vector<std::uint8_t> pixels(count / kChannels);
  for (Index i = 0; i < count;) {
    const bool repeats = bits.read(1) == 1;
    const Index end = std::min(i + 1 + bits.read(length_bits[bits.read(2)]), count);
    const Index repeated = repeats ? bits.read(value_bits) : 0;
    for (; i < end; ++i) {
      const Index value = repeats ? repeated : bits.read(value_bits);
      if (i % kChannels == kChannels - 1) pixels[i / kChannels] = value > 127 ? 1 : 0;
    }
  }
  return Mask::from_pixels(pixels, size.width, size.height);
}

Polygon points_in_pixels(const Json& points, ImageSize size) {
  Polygon polygon = points_in(points);
  for (std::size_t i = 0; i < polygon.size(); ++i)
    polygon[i] = polygon[i] * (i % 2 == 0 ? size.width : size.height) / 100;
  if (polygon.size() < 6) throw NoObject{"is a polygon of fewer than three points"};
  return polygon;
}

}  // namespace

bool is_region(const Json& value) {
  return value.contains("x") || value.contains("points") || value.contains("rle") ||
         value.contains("imageDataURL") || value.contains("vertices");
}

std::vector<std::string> labels_of_region(const Json& value) {
  std::vector<std::string> labels;
  for (const auto& [key, names] : value.items()) {
    if (!key.ends_with("labels")) continue;
    for (const Json& name : names) labels.push_back(text_of(name));
  }
  return labels;
}

void read_region(const Json& value, ImageSize size, MarkedObject& marked) {
  const std::vector<std::string> labels = labels_of_region(value);
  if (labels.size() > 1)
    throw Error(fmt::format("has the labels {}, and may have one", quoted_list(labels, "and")));
  marked.class_name = class_name_in(labels.empty() ? "" : labels[0]);
  if (value.contains("rle")) {
    marked.object.mask = brush_mask(value["rle"], size);
    marked.corners = corners_of(marked.object.mask->bounds());
    return;
  }
  if (value.contains("points")) return marked.set_outline(points_in_pixels(value["points"], size));
  if (!value.contains("x")) throw Error("is no rectangle, polygon, ellipse or brush stroke");

  const auto pixels = [&](const char* name, int side) {
    return number_of(member(value, name), fmt::format("`{}`", name)) * side / 100;
  };
  const double x = pixels("x", size.width);
  const double y = pixels("y", size.height);
  const Json& rotation = member(value, "rotation");
  const double degrees = rotation.is_null() ? 0 : number_of(rotation, "`rotation`");
  if (value.contains("radiusX")) {
    const Polygon rim =
        ellipse_of(x, y, pixels("radiusX", size.width), pixels("radiusY", size.height));
    return marked.set_outline(rotated(rim, degrees, x, y));
  }
  if (!value.contains("height")) throw shape_without_area("keypoint");
  marked.corners = {x, y, x + pixels("width", size.width), y + pixels("height", size.height)};
  // It turns about its first corner.
  if (degrees != 0) marked.set_outline(rotated(rectangle_of(marked.corners), degrees, x, y));
}

}  // namespace lungo::datasets
