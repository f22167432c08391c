#include "data/transform.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/datum.hpp"
#include "format/stored_files.hpp"

namespace lungo {
namespace {

enum Draw { kMirror, kTop, kLeft };

template <class Value>
void normalise(const Value* __restrict in, float mean, float scale, Index count,
               float* __restrict out) {
  for (Index i = 0; i < count; ++i) out[i] = (static_cast<float>(in[i]) - mean) * scale;
}

template <class Value>
void normalise(const Value* __restrict in, const float* __restrict mean, float scale, Index count,
               float* __restrict out) {
  for (Index i = 0; i < count; ++i) out[i] = (static_cast<float>(in[i]) - mean[i]) * scale;
}

float value_for(Index channel, const std::vector<float>& values, float otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

}  // namespace

Transformer::Transformer(Transform transform) : settings_(std::move(transform)) {
  const Location& where = settings_.where;
  if (settings_.force_color && settings_.force_gray) {
    throw Error(where, "`force_color` and `force_gray` are both set", "keep one of them");
  }
  if (settings_.crop_size < 0) {
    throw Error(where, "`crop_size` is negative", "give the side of the square, or 0 for no crop");
  }
  if (!std::ranges::all_of(settings_.deviations, [](float value) { return value > 0; }))
    throw Error(where, "a `std_value` is not above 0", "give each channel's standard deviation");
  if (settings_.mean_file.empty()) return;
  if (!settings_.mean_values.empty()) {
    throw Error(where, "`mean_file` and `mean_value` are both set", "keep one of them");
  }
  require_path(settings_.mean_file, "mean file", where);
  StoredBlob mean = read_blob(settings_.mean_file);
  const int extra_axes = mean.shape.rank() - 3;
  if (extra_axes < 0 || mean.shape.count(0, extra_axes) != 1 || mean.values.empty()) {
    throw Error(where,
                fmt::format("mean file `{}` has shape {}, which is not that of one image",
                            settings_.mean_file, mean.shape.str()),
                "make it with `lungo mean`");
  }
  mean_shape_ = mean.shape.slice(extra_axes);
  mean_ = std::move(mean.values);
}

int Transformer::image_channels() const {
  if (settings_.force_gray) return 1;
  if (settings_.force_color || settings_.mean_values.size() == 3 ||
      settings_.deviations.size() == 3)
    return 3;
  if (!mean_.empty()) return mean_shape_[0] == 1 ? 1 : 3;
  return 0;
}

Shape Transformer::output_shape(const Shape& input) const {
  if (!mean_.empty() && input != mean_shape_) {
    throw Error(settings_.where,
                fmt::format("it is {}, but mean file `{}` is {}", input.str(), settings_.mean_file,
                            mean_shape_.str()),
                "make the mean file from this data with `lungo mean`, or use `mean_value`");
  }
  for (const auto& [field, count] : {std::pair{"mean_value", std::ssize(settings_.mean_values)},
                                     std::pair{"std_value", std::ssize(settings_.deviations)}}) {
    if (count <= 1 || count == input[0]) continue;
    throw Error(settings_.where,
                fmt::format("it has {}, but `{}` is given {} times", counted(input[0], "channel"),
                            field, count),
                fmt::format("give `{}` once, or once for each channel", field));
  }
  const Index crop = settings_.crop_size;
  if (crop == 0) return input;
  if (crop > input[1] || crop > input[2]) {
    throw Error(settings_.where,
                fmt::format("it is {}, which is too small for `crop_size: {}`", input.str(), crop),
                "lower `crop_size`, or convert the data again with a larger `--resize`");
  }
  return {input[0], crop, crop};
}

std::optional<Shape> Transformer::mean_size() const {
  return mean_.empty() ? std::nullopt : std::optional(mean_shape_.slice(1));
}

void Transformer::require_mean_for(const Shape& crop) const {
  output_shape(crop.slice(0, 1).append(mean_size().value_or(crop.slice(1))));
}

float Transformer::centred_mean(Index channel, Index row, Index column) const {
  if (mean_.empty()) return value_for(channel, settings_.mean_values, 0);
  row += (mean_shape_[1] - settings_.crop_size) / 2;
  column += (mean_shape_[2] - settings_.crop_size) / 2;
  return mean_[(channel * mean_shape_[1] + row) * mean_shape_[2] + column];
}

void Transformer::apply(const Datum& datum, Random random, float* out) const {
  if (datum.bytes.empty()) {
    apply_to(datum.floats.data(), datum.shape, random, out);
  } else {
    apply_to(reinterpret_cast<const std::uint8_t*>(datum.bytes.data()), datum.shape, random, out);
  }
}

void Transformer::apply(const Image& image, int width, int height, float* out) const {
  const Datum datum = raw_datum(image, 0);
  output_shape(datum.shape);
  apply(datum, {}, out);
  for (Index row = 0; row < datum.shape.count(0, 2); ++row, out += image.width)
    std::fill(out + (row % image.height < height ? width : 0), out + image.width, 0.F);
}

std::optional<PixelCoding> Transformer::pixel_coding(Index channels) const {
  if (!mean_.empty() || channels > PixelCoding::kMostChannels) return std::nullopt;
  PixelCoding coding{.reversed = settings_.rgb && channels == 3};
  for (Index c = 0; c < channels; ++c) {
    coding.means[c] = value_for(c, settings_.mean_values, 0);
    coding.scales[c] = settings_.scale / value_for(c, settings_.deviations, 1);
  }
  return coding;
}

Transformer::Crop Transformer::crop_of(const Shape& shape, Random random) const {
  const Index height = settings_.crop_size > 0 ? settings_.crop_size : shape[1];
  const Index width = settings_.crop_size > 0 ? settings_.crop_size : shape[2];
  const auto place = [&](Draw draw, Index spare) {
    return settings_.training ? random.below(draw, spare + 1) : spare / 2;
  };
  return {place(kTop, shape[1] - height), place(kLeft, shape[2] - width), height, width,
          settings_.mirror && random.below(kMirror, 2) == 1};
}

void Transformer::cut_out(const Datum& datum, Random random, std::uint8_t* out) const {
  const Shape& shape = datum.shape;
  const Crop crop = crop_of(shape, random);
  for (Index c = 0; c < shape[0]; ++c) {
    for (Index y = crop.top; y < crop.top + crop.height; ++y) {
      const char* row = datum.bytes.data() + (c * shape[1] + y) * shape[2] + crop.left;
      out = crop.mirrored ? std::reverse_copy(row, row + crop.width, out)
                          : std::copy_n(row, crop.width, out);
    }
  }
}

template <class Value>
void Transformer::apply_to(const Value* in, const Shape& shape, Random random, float* out) const {
  const auto [top, left, height, width, mirrored] = crop_of(shape, random);

  // Whole rows that keep their direction are one long run, which suits small images.
  const Index rows_at_once = width == shape[2] && !mirrored ? height : 1;
  const Index run = rows_at_once * width;
  for (Index c = 0; c < shape[0]; ++c) {
    const float mean = value_for(c, settings_.mean_values, 0);
    const float scale = settings_.scale / value_for(c, settings_.deviations, 1);
    const Index plane = settings_.rgb && shape[0] == 3 ? 2 - c : c;
    for (Index y = 0; y < height; y += rows_at_once, out += run) {
      const Index offset = (plane * shape[1] + top + y) * shape[2] + left;
      if (mean_.empty()) {
        normalise(in + offset, mean, scale, run, out);
      } else {
        normalise(in + offset, mean_.data() + offset, scale, run, out);
      }
      if (mirrored) std::reverse(out, out + run);
    }
  }
}

}  // namespace lungo
