// Images in memory, and the file formats that hold them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/pixel_range.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// A larger image is refused before any memory is set aside for it.
constexpr Index kMaxImagePixels = Index{1} << 27;

/// Rows from the top, without padding. A pixel is one grey byte, or blue, green and red.
struct Image {
  Image() = default;
  /// A black image. Throws Error if it has no pixels, or more than the limit, or
  /// than the `most_pixels` that there is memory for.
  Image(Index columns, Index rows, int channel_count, Index most_pixels = kMaxImagePixels);

  std::uint8_t* row(Index y) { return pixels.data() + y * width * channels; }
  const std::uint8_t* row(Index y) const { return pixels.data() + y * width * channels; }

  int width = 0;
  int height = 0;
  int channels = 0;
  std::vector<std::uint8_t> pixels;
};

struct DecodedImage {
  Image image;
  bool was_grey = false;   ///< The file has one channel, whatever was asked for.
  bool had_alpha = false;  ///< The file has transparency, which was dropped.
  int orientation = 1;     ///< The EXIF orientation that was applied; 1 changes nothing.
  /// For a file of more than 8 bits: the range that its values take, less a few outliers.
  std::optional<PixelRange> deep_values;
  bool by_own_range = false;  ///< No range was given, and those values were stretched over 8 bits.
};

enum class ImageFormat { kUnknown, kJpeg, kPng, kWebp, kTiff, kBmp };

/// Needs no more than the first 12 bytes of a file.
ImageFormat image_format(std::string_view bytes);

/// Decodes JPEG, PNG, WebP, TIFF or BMP, known by content, to 8 bits in 1 or 3 `channels`; 0 keeps
/// grey files grey and gives the others 3. The result is always upright, as a viewer shows it.
/// Throws Error, in the form that faults.hpp describes, for a damaged or truncated file.
/// Only files of more than 8 bits heed `range`. Without it, 16-bit integers give their high byte,
/// and other kinds are a dataset of one image to range_for_dataset.
DecodedImage decode_image(std::string_view bytes, int channels = 0,
                          Index most_pixels = kMaxImagePixels,
                          std::optional<PixelRange> range = {});

/// The same, where no range is recorded. A 16-bit file is a dataset of its own too if the high byte
/// would ruin it: if its values are negative, or span no more than 14 bits.
DecodedImage decode_keeping_contrast(std::string_view bytes, int channels = 0,
                                     Index most_pixels = kMaxImagePixels);

/// The default is OpenCV's, and so Caffe's.
std::string encode_jpeg(const Image& image, int quality = 95);
std::string encode_png(const Image& image);

/// Bilinear, as Caffe resizes. The aspect ratio is not kept.
Image resized(const Image& image, int width, int height);
/// Resized in proportion.
Image with_longer_side(const Image& image, int side);

/// Grey to colour, or colour to grey by ITU-R BT.601's weights.
Image with_channels(Image image, int channels);

/// Turns and flips an image that is stored in an EXIF orientation, 1 to 8.
Image upright(Image image, int orientation);

/// One channel after another, as a Datum and a blob hold them.
std::string planes_of(const Image& image);
Image image_from_planes(std::string_view planes, Index width, Index height, int channels);

}  // namespace lungo
