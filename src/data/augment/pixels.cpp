#include "data/augment/pixels.hpp"

#include <array>

#include "data/augment/vector/pixel_runs.hpp"
#include "data/opencv.hpp"

namespace lungo::augment {
namespace {

cv::Scalar scalar_of(const std::vector<float>& colour, double otherwise = 0) {
  if (colour.size() == 3) return {colour[0], colour[1], colour[2]};
  return cv::Scalar::all(colour.empty() ? otherwise : colour[0]);
}

// `change(value, channel)` is asked once for each level, and its answer is cut to 8 bits.
template <typename Change>
void map_levels(const cv::Mat& pixels, const Change& change) {
  const int channels = pixels.channels();
  cv::Mat table(1, 256, pixels.type());
  for (int level = 0; level < 256; ++level) {
    for (int c = 0; c < channels; ++c) {
      table.data[level * channels + c] =
          cv::saturate_cast<std::uint8_t>(change(static_cast<float>(level), c));
    }
  }
  cv::LUT(pixels, table, pixels);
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

// Lets `change` work on the brightness alone.
template <typename Change>
void on_luminance(const cv::Mat& pixels, const Change& change) {
  if (pixels.channels() == 1) return change(pixels);
  cv::Mat luminance;
  cv::cvtColor(pixels, pixels, cv::COLOR_BGR2YCrCb);
  cv::extractChannel(pixels, luminance, 0);
  change(luminance);
  cv::insertChannel(luminance, pixels, 0);
  cv::cvtColor(pixels, pixels, cv::COLOR_YCrCb2BGR);
}

void speckle(Image& image, const Noise& noise, Draws& draws) {
  const cv::Scalar colour = scalar_of(noise.speckle_values, 255);
  const Index pixels = Index{image.width} * image.height;
  auto count = static_cast<Index>(noise.speckled_fraction * static_cast<float>(pixels));
  for (; count > 0; --count) {
    std::uint8_t* pixel = &image.pixels[draws.below(pixels) * image.channels];
    for (int c = 0; c < image.channels; ++c) pixel[c] = cv::saturate_cast<std::uint8_t>(colour[c]);
  }
}

}  // namespace

Image plain(Size size, int channels, const std::vector<float>& colour) {
  Image image(size.width, size.height, channels);
  matrix_of(image).setTo(scalar_of(colour));
  return image;
}

Image resampled(const Image& image, Rectangle part, Size size,
                Resize::Interpolation interpolation) {
  constexpr std::array kFlags = {cv::INTER_LINEAR, cv::INTER_AREA, cv::INTER_NEAREST,
                                 cv::INTER_CUBIC, cv::INTER_LANCZOS4};
  Image result(size.width, size.height, image.channels);
  cv::resize(matrix_of(image)(cv::Rect(part.left, part.top, part.width, part.height)),
             matrix_of(result), {size.width, size.height}, 0, 0,
             kFlags[static_cast<int>(interpolation)]);
  return result;
}

void paste(const Image& piece, int left, int top, Image& canvas) {
  matrix_of(piece).copyTo(matrix_of(canvas)(cv::Rect(left, top, piece.width, piece.height)));
}

Image padded(const Image& image, int left, int top, Size size, const Resize& resize) {
  constexpr std::array kBorders = {cv::BORDER_CONSTANT, cv::BORDER_REFLECT_101,
                                   cv::BORDER_REPLICATE};
  Image result(size.width, size.height, image.channels);
  cv::copyMakeBorder(matrix_of(image), matrix_of(result), top, size.height - image.height - top,
                     left, size.width - image.width - left,
                     kBorders[static_cast<int>(resize.padding)], scalar_of(resize.pad_values));
  return result;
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
    map_levels(matrix_of(image), [&](float level, int) {
      return static_cast<float>(cv::saturate_cast<std::uint8_t>(level + brightness)) * contrast;
    });
  }
  if (image.channels == 3 && draws.chance(distortion.shuffle_probability))
    shuffle_channels(image, draws);
}

void add_noise(Image& image, const Noise& noise, Draws& draws) {
  if (!draws.chance(noise.probability)) return;
  const int channels = image.channels;
  if (noise.decolorize) image = with_channels(with_channels(std::move(image), 1), channels);
  if (noise.blur) cv::GaussianBlur(matrix_of(image), matrix_of(image), {7, 7}, 1.5);
  if (noise.equalize)
    on_luminance(matrix_of(image), [](const cv::Mat& grey) { cv::equalizeHist(grey, grey); });
  if (noise.clahe) {
    on_luminance(matrix_of(image),
                 [](const cv::Mat& grey) { cv::createCLAHE(4)->apply(grey.clone(), grey); });
  }
  if (noise.jpeg_quality > 0)
    image = decode_image(encode_jpeg(image, noise.jpeg_quality), channels).image;

  const cv::Mat pixels = matrix_of(image);
  if (noise.erode) cv::erode(pixels, pixels, cv::getStructuringElement(cv::MORPH_ELLIPSE, {3, 3}));
  if (noise.posterize)
    map_levels(pixels, [](float level, int) { return std::floor(level / 64) * 64 + 32; });
  if (noise.invert) cv::bitwise_not(pixels, pixels);
  speckle(image, noise, draws);
  if (noise.to_hsv && channels == 3) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2HSV);
  if (noise.to_lab && channels == 3) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2Lab);
}

}  // namespace lungo::augment
