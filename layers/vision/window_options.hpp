// Reads the size, stride and padding of a sliding window.
#pragma once

#include <optional>

#include "device/convolution.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// One value for each of `axes` spatial axes: from `field`, given once or for each axis, or from
/// `<prefix>_h` and `<prefix>_w`, or else `fallback`. Throws Error for one below `least`.
Shape per_axis(const Params& params, const std::string& field, const std::string& prefix, int axes,
               Index least, std::optional<Index> fallback);

/// The `convolution_param` of a layer that makes one top of each bottom.
class ConvolutionOptions {
 public:
  enum class Filters {
    kAsWritten,
    kDepthwise,  ///< `group` and `num_output` are the number of channels, unless they are given.
    kNone,       ///< Only the window is read.
  };

  explicit ConvolutionOptions(const LayerSpec& spec, Filters filters = Filters::kAsWritten);

  /// Both throw Error if the options do not fit. The axes before the channels make the batch.
  Convolution convolution_of(const Shape& input) const;
  /// The convolution, from `num_output` channels, whose output has this shape.
  Convolution convolution_onto(const Shape& output) const;

  /// Declares the filters, any bias, and tops with the spatial axes of `plane`.
  void declare(Declaration& declaration, const Convolution& problem, const Shape& plane) const;
  /// `type` is the operator, Conv or ConvTranspose.
  void to_onnx(const Translation& t, const char* type) const;
  std::vector<deploy::Attribute> onnx_attributes(const Translation& t) const;

  int pairs() const { return pairs_; }
  bool has_bias() const { return has_bias_; }
  bool has_channels_second() const { return axis_.as_written() == 1; }

 private:
  Convolution window_of(const Shape& input) const;
  Index count_of(const char* field, Index channels) const;

  int pairs_;
  Params params_;
  Axis axis_;
  Filters filters_;
  bool has_bias_;
};

}  // namespace lungo
