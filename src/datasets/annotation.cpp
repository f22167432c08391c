#include "datasets/annotation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/lines.hpp"

namespace lungo::datasets {
namespace {

void join_shapes(const MarkedObject& part, MarkedObject& whole) {
  whole.corners = corners_around({rectangle_of(part.corners), rectangle_of(whole.corners)});
  Object& object = whole.object;
  object.crowd |= part.object.crowd;
  object.difficult |= part.object.difficult;
  object.polygons.insert(object.polygons.end(), part.object.polygons.begin(),
                         part.object.polygons.end());
  std::vector<Mask> masks;
  for (const Object* one : {&std::as_const(object), &part.object}) {
    if (one->mask) masks.push_back(*one->mask);
  }
  if (masks.empty()) return;
  const int width = masks[0].width;
  const int height = masks[0].height;
  std::vector<std::uint8_t> pixels = Mask::from_polygons(object.polygons, width, height).pixels();
  for (const Mask& mask : masks)
    std::ranges::transform(pixels, mask.pixels(), pixels.begin(), std::bit_or());
  object.polygons.clear();
  object.mask = Mask::from_pixels(pixels, width, height);
}

}  // namespace

std::string MarkedObject::describe() const {
  return class_name.empty() ? place : fmt::format("{} ({})", place, class_name);
}

void MarkedObject::set_outline(Polygon polygon) {
  object.polygons = {std::move(polygon)};
  corners = corners_around(object.polygons);
}

void MarkedObject::rotate_box(double degrees) {
  if (degrees == 0) return;
  if (corners[2] < corners[0] || corners[3] < corners[1]) return;  // It is refused later.
  set_outline(rotated(rectangle_of(corners), degrees, (corners[0] + corners[2]) / 2,
                      (corners[1] + corners[3]) / 2));
  as_written.reset();
  if (object.xywh) object.xywh = xywh_of(corners);
}

NoObject shape_without_area(std::string_view type) {
  return {fmt::format("is a `{}`, which has no area", type)};
}

void Annotation::add(std::string place, const std::function<void(MarkedObject&)>& read) {
  MarkedObject marked{std::move(place)};
  try {
    read(marked);
    if (!marked.group.empty()) {
      const auto [first, is_new] =
          groups.try_emplace({marked.class_name, marked.group}, objects.size());
      if (!is_new) return join_shapes(marked, objects[first->second]);
    }
    objects.push_back(std::move(marked));
  } catch (const NoObject& shape) {
    dropped.push_back(fmt::format("{} {}", marked.describe(), shape.reason));
  } catch (const Error& fault) {
    faults.push_back(fmt::format("{} {}", marked.describe(), fault.diagnostics().front().message));
  }
}

std::optional<double> number_in(std::string_view text) {
  text = without_blanks(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

double require_number(std::string_view text, std::string_view what) {
  if (const std::optional<double> number = number_in(text)) return *number;
  text = without_blanks(text);
  if (text.empty()) throw Error(fmt::format("has no {}", what));
  throw Error(fmt::format("has `{}` for {}, which is not a number{}", visible(text.substr(0, 40)),
                          what, text.find(',') == text.npos ? "" : " (write 12.5, with no comma)"));
}

ImageSize stated_size(std::optional<double> width, std::optional<double> height) {
  if (width.value_or(0) < 1 || height.value_or(0) < 1) return {};
  if (*width * *height > kMaxImagePixels) {
    throw Error(
        fmt::format("it says that the image is {}x{}, which is more than the limit of {} pixels",
                    *width, *height, kMaxImagePixels));
  }
  return {static_cast<int>(std::lround(*width)), static_cast<int>(std::lround(*height))};
}

std::string class_name_in(std::string_view text) {
  const std::string name(without_blanks(text));
  if (name.empty()) throw Error("has no class name");
  if (visible(name) != name)
    throw Error(
        fmt::format("has the class name `{}`, which is not a line of UTF-8", visible(name)));
  return composed(name);
}

bool says_yes(std::string_view text) {
  const std::string word = lower_case(std::string(without_blanks(text)));
  return word == "true" || word == "yes" || number_in(word).value_or(0) != 0;
}

void apply_attribute(std::string_view name, std::string_view value, MarkedObject& marked) {
  const std::string key = lower_case(std::string(without_blanks(name)));
  Object& object = marked.object;
  if (key == "difficult" || key == "ignore") object.difficult |= says_yes(value);
  if (key == "iscrowd" || key == "is_crowd" || key == "crowd") object.crowd |= says_yes(value);
  const bool turns = key == "rotation" || key == "angle" || key == "theta";
  if (turns && !object.has_outline() && number_in(value).value_or(0) != 0) {
    throw Error(
        fmt::format("has the `{}` {}, of no known unit or centre; export turned boxes as polygons",
                    key, value));
  }
}

}  // namespace lungo::datasets
