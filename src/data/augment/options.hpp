// What data layers do to each image. docs/detection.md and docs/datasets.md give the order.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "boxes/box.hpp"
#include "lungo/params.hpp"

namespace lungo::augment {

struct Range {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

struct Jitter {
  float probability = 0;
  Range range;
};

struct Distortion {
  Jitter brightness;  ///< Added.
  Jitter contrast;    ///< A factor.
  Jitter saturation;  ///< A factor.
  Jitter hue;         ///< Added, in steps of 2 degrees. As in the fork, it stops at 0.
  float shuffle_probability = 0;
};

struct CropSampler {
  /// What an object and a crop are compared by.
  enum class Measure { kNone, kJaccard, kSampleCoverage, kObjectCoverage };

  Range scale{1, 1};
  Range aspect_ratio{1, 1};
  Measure measure = Measure::kNone;
  Range wanted;
  Index most_kept = 1;
  Index most_trials = 1;
};

/// Which of the boxes that reach into a crop stay.
struct Emit {
  enum class Rule { kAll, kCentre, kCovered };
  Rule rule = Rule::kAll;
  float least_covered = 0;

  bool keeps(const Box& window, const Box& box) const;
};

struct Resize {
  enum class Mode { kWarp, kFitSmallSide, kFitAndPad };
  enum class Padding { kConstant, kMirrored, kNearest };
  enum class Interpolation { kLinear, kArea, kNearest, kCubic, kLanczos };

  Mode mode = Mode::kWarp;
  int height = 0;
  int width = 0;
  float weight = 1;  ///< Among several, how often it is a batch's.
  Padding padding = Padding::kConstant;
  std::vector<float> pad_values;
  std::vector<Interpolation> interpolations;
  int longest_side = 0;  ///< For kFitSmallSide; 0 sets no limit.
  int multiple = 1;
  bool rectangular = false;  ///< kFitAndPad pads only to the `multiple`.
};

/// The limits of a random map, each either way.
struct Affine {
  float scale = 0;     ///< From 1.
  float shift = 0;     ///< In fractions of the canvas.
  float rotation = 0;  ///< In degrees, as is the next.
  float shear = 0;
  Index cache_bytes = 0;
};

struct Noise {
  float probability = 0;
  bool decolorize = false;
  bool blur = false;
  bool equalize = false;
  bool clahe = false;
  int jpeg_quality = 0;
  bool erode = false;
  bool posterize = false;
  bool invert = false;
  float speckled_fraction = 0;
  std::vector<float> speckle_values;
  bool to_hsv = false;
  bool to_lab = false;
};

/// The limits of a random rectangle in an image.
struct PatchLimits {
  Range area;  ///< As a share of the image's.
  float most_aspect_ratio = 1;
};

/// What a Data or ImageData layer does to each image in training, before its own crop and mirror.
struct PhotoOptions {
  std::optional<PatchLimits> resized_crop;
  Distortion distortion;
  float erase_probability = 0;
  PatchLimits erased;
};

struct Options {
  Distortion distortion;
  Jitter expansion;
  std::vector<float> fill;  ///< The colour around an expanded image: blue first, or one value.
  std::vector<CropSampler> samplers;
  Emit emit;
  std::vector<Resize> resizes;
  std::optional<Affine> affine;
  float mosaic_probability = 0;
  float mosaic_until = 1;  ///< A share of the run.
  Noise noise;
  int crop_height = 0;
  int crop_width = 0;
  bool training = false;  ///< The crop is then anywhere, and not in the centre.
  bool mirror = false;
  bool keeps_outlines = true;  ///< Or else an affine map drops them, unless it turns them.

  /// With all that is random left out, for prediction.
  Options steady() const;
};

/// From the whole `layer { }`. Throws Error for values that make no sense.
Options options_of(const Params& layer, bool training);
/// From `transform_param { }`, if that asks for any.
std::optional<PhotoOptions> photo_options_of(const Params& transform);

}  // namespace lungo::augment
