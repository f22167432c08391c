#include "data/augment/filters.hpp"

#include <array>

#include "base/full_library.hpp"
#include "data/opencv.hpp"

namespace lungo::augment {
namespace {

cv::Scalar scalar_of(const std::vector<float>& colour, double otherwise) {
  if (colour.size() == 3) return {colour[0], colour[1], colour[2]};
  return cv::Scalar::all(colour.empty() ? otherwise : colour[0]);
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

Image resampled_by_opencv(const Image& image, Rectangle part, Size size,
                          Resize::Interpolation interpolation) {
  constexpr std::array kFlags = {cv::INTER_LINEAR, cv::INTER_AREA, cv::INTER_NEAREST,
                                 cv::INTER_CUBIC, cv::INTER_LANCZOS4};
  Image result(size.width, size.height, image.channels);
  cv::resize(matrix_of(image)(cv::Rect(part.left, part.top, part.width, part.height)),
             matrix_of(result), {size.width, size.height}, 0, 0,
             kFlags[static_cast<int>(interpolation)]);
  return result;
}
LUNGO_OFFER(resampled_by_opencv);

void apply_noise(Image& image, const Noise& noise, Draws& draws) {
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
    map_levels(image, [](float level) { return std::floor(level / 64) * 64 + 32; });
  if (noise.invert) cv::bitwise_not(pixels, pixels);
  speckle(image, noise, draws);
  if (noise.to_hsv && channels == 3) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2HSV);
  if (noise.to_lab && channels == 3) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2Lab);
}
LUNGO_OFFER(apply_noise);

}  // namespace lungo::augment
