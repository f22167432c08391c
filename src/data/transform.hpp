// From stored samples to a net's input: Caffe's `transform_param`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/augment/options.hpp"
#include "device/pixels.hpp"
#include "lungo/error.hpp"
#include "lungo/random.hpp"
#include "lungo/shape.hpp"

namespace lungo {

struct Datum;
struct Image;

/// Each value becomes (value - mean) * scale / deviation.
struct Transform {
  float scale = 1;
  bool mirror = false;             ///< Flips half of the samples, in either phase.
  Index crop_size = 0;             ///< A square: anywhere in training, otherwise at the centre.
  std::string mean_file;           ///< Of the samples' size before the crop.
  std::vector<float> mean_values;  ///< One for each channel, or one for all.
  std::vector<float> deviations;   ///< Likewise.
  bool rgb = false;                ///< Red comes first, in the result and in the two lists above.
  bool force_color = false;        ///< These two bear on encoded images alone.
  bool force_gray = false;
  bool training = false;
  Location where;
  std::optional<augment::PhotoOptions> photo;  ///< Left to the dataset, which has the image.
};

/// Thread-safe.
class Transformer {
 public:
  /// Reads the mean file. Throws Error for settings that contradict each other.
  explicit Transformer(Transform transform);

  /// What the settings imply that images are decoded to: 1, 3, or 0 if they do not say.
  int image_channels() const;

  /// Throws Error, in the form that faults.hpp describes, if the settings do not fit `input`.
  Shape output_shape(const Shape& input) const;

  /// `datum` is not encoded, and output_shape has accepted it.
  void apply(const Datum& datum, Random random, float* out) const;
  /// For settings without a crop or a mirror. Beyond `width` and `height` it gives zeros.
  void apply(const Image& image, int width, int height, float* out) const;

  /// What a device must do to bytes with so many channels. Nothing, if that takes more to say.
  std::optional<PixelCoding> pixel_coding(Index channels) const;
  /// The rest of `apply`, for a datum of bytes: its crop and its mirror.
  void cut_out(const Datum& datum, Random random, std::uint8_t* out) const;

  /// The height and width of the mean file, if there is one.
  std::optional<Shape> mean_size() const;
  /// For a sample that has the crop's size already: the first throws Error unless the means cover
  /// it, and the second gives them, from the middle of a mean file.
  void require_mean_for(const Shape& crop) const;
  float centred_mean(Index channel, Index row, Index column) const;

 private:
  struct Crop {
    Index top, left, height, width;
    bool mirrored;
  };

  Crop crop_of(const Shape& shape, Random random) const;
  template <class Value>
  void apply_to(const Value* in, const Shape& shape, Random random, float* out) const;

  Transform settings_;
  Shape mean_shape_;
  std::vector<float> mean_;  // From the mean file.
};

}  // namespace lungo
