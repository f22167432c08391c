#include "data/augment/pixels.hpp"

#include <array>
#include <cmath>

#include "base/full_library.hpp"
#include "data/augment/filters.hpp"
#include "data/augment/vector/pixel_runs.hpp"

namespace lungo::augment {
namespace {

std::uint8_t nearest_level(float value) {
  return static_cast<std::uint8_t>(std::lrint(std::clamp(value, 0.F, 255.F)));
}

void shuffle_channels(Image& image, Draws& draws) {
  std::array order = {0, 1, 2};
  for (int last = 2; last > 0; --last) std::swap(order[last], order[draws.below(last + 1)]);
  for (std::size_t at = 0; at < image.pixels.size(); at += 3) {
    std::uint8_t* pixel = &image.pixels[at];
    const std::array shuffled = {pixel[order[0]], pixel[order[1]], pixel[order[2]]};
    std::copy(shuffled.begin(), shuffled.end(), pixel);
  }
}

// Where the centre of pixel `i` of `to` lies among `from` pixels: the one before, and how far on.
std::pair<int, float> source_of(int i, int from, int to) {
  const auto at = static_cast<float>((i + 0.5) * (1 / (static_cast<double>(to) / from)) - 0.5);
  return {static_cast<int>(std::floor(at)), at - std::floor(at)};
}

Taps taps_at(float share) {
  constexpr float kWhole = 2048;
  return {static_cast<int>(std::lrint((1 - share) * kWhole)),
          static_cast<int>(std::lrint(share * kWhole))};
}

// It gives the very bytes that OpenCV gives, and so Caffe, which the runtime cannot ask.
void resample_linearly(const Image& image, Rectangle part, Image& result) {
  const int channels = image.channels;
  std::vector<std::int32_t> offsets(result.width + kSpareItems);
  std::vector<std::int32_t> lefts(offsets.size());
  std::vector<std::int32_t> rights(offsets.size());
  for (int x = 0; x < result.width; ++x) {
    const auto [column, share] = source_of(x, part.width, result.width);
    const Taps taps = taps_at(column < 0 || column >= part.width - 1 ? 0 : share);
    offsets[x] = std::clamp(column, 0, part.width - 1) * channels;
    lefts[x] = taps.first;
    rights[x] = taps.next;
  }
  // Words are read, and those of the last pixels would reach beyond the image.
  const Index row_bytes = Index{part.width} * channels;
  const std::uint8_t* end = image.pixels.data() + image.pixels.size();
  std::array<std::vector<std::uint8_t>, 2> copies;
  std::vector<std::uint8_t> line(offsets.size() * channels);
  for (int y = 0; y < result.height; ++y) {
    const auto [above, share] = source_of(y, part.height, result.height);
    std::array<const std::uint8_t*, 2> rows{};
    for (int k = 0; k < 2; ++k) {
      rows[k] = image.row(part.top + std::clamp(above + k, 0, part.height - 1)) +
                Index{part.left} * channels;
      if (end - rows[k] >= row_bytes + kSpareItems) continue;
      copies[k].resize(row_bytes + kSpareItems);
      std::copy_n(rows[k], row_bytes, copies[k].data());
      rows[k] = copies[k].data();
    }
    blend_four(rows, taps_at(share), offsets.data(), {lefts.data(), rights.data()}, result.width,
               channels, line.data());
    std::copy_n(line.data(), result.width * channels, result.row(y));
  }
}

// The pixel of `length` that shows at `i`, which may lie outside them.
int shown_at(int i, int length, Resize::Padding padding) {
  if (padding == Resize::Padding::kNearest || length == 1) return std::clamp(i, 0, length - 1);
  const int period = 2 * (length - 1);
  const int within = std::abs(i) % period;
  return std::min(within, period - within);
}

Image cropped(const Image& image, Rectangle part) {
  Image result(part.width, part.height, image.channels);
  for (int y = 0; y < part.height; ++y) {
    std::copy_n(image.row(part.top + y) + Index{part.left} * image.channels,
                part.width * image.channels, result.row(y));
  }
  return result;
}

}  // namespace

void map_levels(Image& image, const std::function<float(float)>& change) {
  std::array<std::uint8_t, 256> table{};
  for (int level = 0; level < 256; ++level)
    table[level] = nearest_level(change(static_cast<float>(level)));
  for (std::uint8_t& level : image.pixels) level = table[level];
}

Image plain(Size size, int channels, const std::vector<float>& colour) {
  Image image(size.width, size.height, channels);
  if (colour.empty()) return image;
  for (int i = 0; i < size.width * channels; ++i)
    image.pixels[i] = nearest_level(colour[colour.size() == 3 ? i % channels : 0]);
  for (int y = 1; y < size.height; ++y)
    std::copy_n(image.row(0), size.width * channels, image.row(y));
  return image;
}

Image resampled(const Image& image, Rectangle part, Size size,
                Resize::Interpolation interpolation) {
  if (size == Size{part.width, part.height}) return cropped(image, part);
  if (interpolation != Resize::Interpolation::kLinear) {
    return LUNGO_FULL(resampled_by_opencv, "resize other than linearly")(image, part, size,
                                                                         interpolation);
  }
  Image result(size.width, size.height, image.channels);
  resample_linearly(image, part, result);
  return result;
}

void paste(const Image& piece, int left, int top, Image& canvas) {
  for (int y = 0; y < piece.height; ++y) {
    std::copy_n(piece.row(y), piece.width * piece.channels,
                canvas.row(top + y) + Index{left} * piece.channels);
  }
}

Image padded(const Image& image, int left, int top, Size size, const Resize& resize) {
  const Index channels = image.channels;
  Image result = plain(size, image.channels, resize.pad_values);
  if (resize.padding == Resize::Padding::kConstant) {
    paste(image, left, top, result);
    return result;
  }
  for (int y = 0; y < size.height; ++y) {
    const std::uint8_t* row = image.row(shown_at(y - top, image.height, resize.padding));
    for (int x = 0; x < size.width; ++x) {
      std::copy_n(row + shown_at(x - left, image.width, resize.padding) * channels, channels,
                  result.row(y) + x * channels);
    }
  }
  return result;
}

void flip_left_to_right(Image& image) {
  for (int y = 0; y < image.height; ++y) {
    std::uint8_t* right = image.row(y + 1) - image.channels;
    for (std::uint8_t* left = image.row(y); left < right; right -= 2 * Index{image.channels}) {
      for (int c = 0; c < image.channels; ++c) std::swap(*left++, *right++);
    }
  }
}

void distort(Image& image, const Distortion& distortion, Draws& draws) {
  const auto draw = [&](const Jitter& jitter, float unchanged) {
    return draws.chance(jitter.probability) ? draws.between(jitter.range.low, jitter.range.high)
                                            : unchanged;
  };
  const bool contrast_comes_first = draws.chance(0.5F);
  const float brightness = draw(distortion.brightness, 0);
  const float contrast = draw(distortion.contrast, 1);
  const float saturation = draw(distortion.saturation, 1);
  const float hue = draw(distortion.hue, 0);

  if (image.channels == 3 && (hue != 0 || saturation != 1)) {
    recolour(image.pixels.data(), Index{image.width} * image.height,
             {brightness, contrast_comes_first ? contrast : 1, saturation, hue,
              contrast_comes_first ? 1 : contrast});
  } else if (brightness != 0 || contrast != 1) {
    map_levels(image, [&](float level) {
      return static_cast<float>(nearest_level(level + brightness)) * contrast;
    });
  }
  if (image.channels == 3 && draws.chance(distortion.shuffle_probability))
    shuffle_channels(image, draws);
}

void add_noise(Image& image, const Noise& noise, Draws& draws) {
  if (draws.chance(noise.probability))
    LUNGO_FULL(apply_noise, "apply `noise_param`")(image, noise, draws);
}

}  // namespace lungo::augment
