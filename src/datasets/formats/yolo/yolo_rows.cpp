#include "datasets/formats/yolo/yolo_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "datasets/formats/rows.hpp"

namespace lungo::datasets {
namespace {

using Fields = std::vector<std::string_view>;

// Rounding and careless crops leave fractions a little outside 0 to 1. Pixels are far outside.
constexpr double kLargestFraction = 2;

std::string class_of_number(std::string_view field, const YoloSettings& settings) {
  const int number = whole_number_in(field, "its class");
  if (settings.names.empty()) return std::to_string(number);
  if (number >= std::ssize(settings.names)) {
    throw Error(fmt::format("has class {}, and `{}` names only those from 0 to {}", number,
                            settings.file, settings.names.size() - 1));
  }
  if (!settings.names[number].empty()) return settings.names[number];
  throw Error(fmt::format("has class {}, which `{}` skips", number, settings.file));
}

// A box, and then points that each have a visibility of 0, 1 or 2. A polygon may touch an edge at
// a few of those places, but it does not reach 2.
bool looks_like_keypoints(const Fields& fields) {
  constexpr std::size_t kFewestByChance = 4;
  if (fields.size() < 8 || (fields.size() - 5) % 3 != 0) return false;
  bool has_two = false;
  bool has_inner_point = false;
  for (std::size_t i = 5; i < fields.size(); ++i) {
    const double value = number_in(fields[i]).value_or(-1);
    const bool is_visibility = (i - 5) % 3 == 2;
    if (is_visibility && value != 0 && value != 1 && value != 2) return false;
    has_two |= is_visibility && value == 2;
    has_inner_point |= value > 0 && value < 1;
  }
  return has_two || fields.size() % 2 == 0 ||
         (has_inner_point && fields.size() >= 5 + 3 * kFewestByChance);
}

// Returns whether the row is a box.
bool check_count(const Fields& fields, const YoloSettings& settings) {
  const Index count = std::ssize(fields);
  if (count == 5 || count == 6) return true;
  if (settings.keypoint_values > 0) {
    if (count == 5 + settings.keypoint_values) return true;
    throw Error(fmt::format("has {}, and by the `kpt_shape` in `{}` needs {}",
                            counted(count, "value"), settings.file, 5 + settings.keypoint_values));
  }
  if (looks_like_keypoints(fields)) {
    throw Error(
        fmt::format("looks like a box with keypoints; say so in `data.yaml`, with "
                    "`kpt_shape: [{}, 3]`",
                    (count - 5) / 3));
  }
  if (count >= 7 && count % 2 == 1) return false;
  throw Error(fmt::format(
      "has {}, and needs a class and then x, y, width and height, or three or more points",
      counted(count, "value")));
}

// No value tells a score or a track's number from an angle.
void apply_sixth_value(std::string_view field, const std::string& meaning, MarkedObject& marked) {
  if (meaning == "ignore") return;
  const double value = require_number(field, "its sixth value");
  if (meaning.empty() && value != 0) {
    throw Error(
        fmt::format("has the sixth value {:g}; pass `--sixth_value=ignore` for a score or "
                    "a track, or `degrees` or `radians` for an angle",
                    value));
  }
  marked.rotate_box(meaning == "radians" ? value * 180 / std::numbers::pi : value);
}

void read_yolo_row(const Fields& fields, const YoloSettings& settings, ImageSize size,
                   MarkedObject& marked) {
  marked.class_name = class_of_number(fields[0], settings);
  const bool is_box = check_count(fields, settings);
  Polygon values;
  for (std::size_t i = 1; i < (is_box ? 5 : fields.size()); ++i) {
    const double value = require_number(fields[i], "a coordinate");
    if (std::abs(value) > kLargestFraction)
      throw Error(fmt::format("has the coordinate {:g}, which is no fraction of the image", value));
    values.push_back(value * (i % 2 == 1 ? size.width : size.height));
  }
  if (!is_box) return marked.set_outline(std::move(values));
  marked.as_written = {values[0], values[1], values[2], values[3]};
  const auto [x, y, width, height] = *marked.as_written;
  marked.corners = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

}  // namespace

bool is_yolo_annotation(const std::string& file) {
  const std::string head = head_of(file);
  for (const Line& line : filled_lines(head)) {
    const std::vector<std::string_view> fields = fields_of_row(line.text);
    if (fields.empty()) continue;
    return fields.size() >= 5 &&
           std::all_of(fields.begin(), fields.begin() + 5, [](std::string_view field) {
             return field.find_first_not_of("0123456789+-.,eE") == field.npos;
           });
  }
  return false;
}

AnnotationReader yolo_reader(const YoloSettings& settings, const std::string& sixth_value) {
  const std::vector<std::string> meanings = {"ignore", "degrees", "radians"};
  if (!sixth_value.empty() && std::ranges::count(meanings, sixth_value) == 0) {
    throw Error(fmt::format("`--sixth_value` cannot be `{}`", visible(sixth_value)),
                "choose " + quoted_list(meanings));
  }
  return [settings, sixth_value](const std::string& path, ImageSize size) {
    Annotation annotation = read_rows(path, [&](const Fields& fields, MarkedObject& marked) {
      read_yolo_row(fields, settings, size, marked);
      if (fields.size() == 6) apply_sixth_value(fields[5], sixth_value, marked);
    });
    annotation.clips = true;
    annotation.has_keypoints = settings.keypoint_values > 0 && !annotation.objects.empty();
    return annotation;
  };
}

}  // namespace lungo::datasets
