#include "image_flags.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/number.hpp"
#include "base/text.hpp"
#include "data/image.hpp"
#include "verb.hpp"

DEFINE_string(
    labels, "",
    "To convert, MNIST's file of labels; to predict or import, a class name on each line");
DEFINE_string(resize, "", "Resize every image, as WxH");
DEFINE_string(mean, "", "What to take off each channel, as 104,117,123, or a .binaryproto");
DEFINE_double(scale, 1, "What to multiply by after that");
DEFINE_bool(rgb, false, "Give the net red first, and not blue as Caffe does");
DEFINE_string(pixel_range, "",
              "In images of more than 8 bits, the values that become 0 and 255, as 0,4095");

namespace lungo::tool {

// One number stands for a square.
std::optional<Shape> resize_flag() {
  if (FLAGS_resize.empty()) return std::nullopt;
  const std::string_view text = FLAGS_resize;
  const std::size_t cross = text.find_first_of("xX");
  const Index width = parse_number<int>(text.substr(0, cross)).value_or(0);
  const Index height = cross == std::string_view::npos
                           ? width
                           : parse_number<int>(text.substr(cross + 1)).value_or(0);
  if (width <= 0 || height <= 0 || width * height > kMaxImagePixels) {
    throw UsageError(
        fmt::format("`--resize` takes a width and a height, not `{}`", text),
        fmt::format("write it as `--resize=256x256`, with at most {} pixels", kMaxImagePixels));
  }
  return Shape{height, width};
}

std::optional<PixelRange> pixel_range_flag() {
  if (!flag_was_given("pixel_range")) return std::nullopt;
  if (const auto range = parse_pixel_range(FLAGS_pixel_range)) return range;
  throw UsageError(
      fmt::format("`--pixel_range` takes two rising numbers, not `{}`", visible(FLAGS_pixel_range)),
      "write it as `--pixel_range=0,4095`");
}

ImageOptions image_options() {
  ImageOptions options{.size = resize_flag(), .rgb = FLAGS_rgb, .pixel_range = pixel_range_flag()};
  if (flag_was_given("scale")) options.scale = static_cast<float>(FLAGS_scale);
  if (!std::isfinite(options.scale.value_or(1)))
    throw UsageError("`--scale` must be a finite number");
  for (const std::string& entry : split_list(FLAGS_mean)) {
    const std::optional<float> value = parse_number<float>(entry);
    if (!value)
      return {options.size, options.scale, {}, FLAGS_mean, options.rgb, options.pixel_range};
    if (!std::isfinite(*value)) throw UsageError("`--mean` takes finite numbers");
    options.mean_values.push_back(*value);
  }
  return options;
}

}  // namespace lungo::tool
