#include "predict/image_input.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/machine_memory.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "data/datum.hpp"
#include "data/faults.hpp"
#include "data/feeds/transform_options.hpp"
#include "data/image_files.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

// A deploy file does not say how its images were cropped, so a mean image counts by channel.
std::vector<float> channel_means(const std::string& path) {
  const StoredBlob mean = read_blob(path);
  if (mean.values.empty())
    throw Error(fmt::format("mean file `{}` is empty", path), "make it with `lungo mean`");
  const Index plane = mean.shape.count(std::max(mean.shape.rank() - 2, 0));
  std::vector<double> sums(mean.shape.count() / plane);
  for (Index i = 0; i < mean.shape.count(); ++i)
    sums[i / plane] += mean.values[i] / static_cast<double>(plane);
  return {sums.begin(), sums.end()};
}

// The image as it is decoded and turned upright, the copy that is resized, and the one that is
// drawn on; or in their place what a progressive JPEG's decoder holds.
constexpr Index kBytesForPixel = 12;
constexpr Index kBytesForPixelInFloats = 12;  // More, for a net that takes it at its own size.

template <class Decode>
DecodedImage decode_file(const std::string& path, Decode decode) {
  const ImageFiles file({{path, path}});
  try {
    return decode(file.read(0).bytes);
  } catch (const Error& fault) {
    throw Error(
        {cannot_use(file.describe(0), fault, "give a whole JPEG, PNG, WebP, TIFF or BMP file")});
  }
}

void warn_of_depth(const std::string& path, const DecodedImage& decoded,
                   const std::optional<PixelRange>& range) {
  if (decoded.by_own_range) {
    log_warning_once(
        {"the model has no pixel range, so each image of more than 8 bits is stretched over its "
         "own values",
         {},
         {},
         "give the values for black and white as `--pixel_range`; 0,65535 takes the high byte"});
  }
  const std::optional<PixelRange>& values = decoded.deep_values;
  if (range && values && values->is_usable() &&
      (values->white <= range->black || values->black >= range->white)) {
    log_warning({fmt::format("`{}` has values from {} to {}, all outside the pixel range of {}",
                             visible(path), values->black, values->white, pixel_range_text(*range)),
                 {},
                 {},
                 "if it is from another camera, give that one's `--pixel_range`"});
  }
}

std::string comma_list(const std::vector<float>& values) {
  return fmt::format("{}", fmt::join(values, ","));
}

std::string resizing_in_words(const augment::Resize& resize, bool for_fixed_input) {
  using Resize = augment::Resize;
  const std::string size = fmt::format("{}x{}", resize.width, resize.height);
  if (resize.mode == Resize::Mode::kWarp) return size;
  if (resize.mode == Resize::Mode::kFitSmallSide) return size + " or more, in proportion";
  const std::array<std::string, 3> fills = {
      resize.pad_values.empty() ? "0" : comma_list(resize.pad_values), "its mirror image",
      "its edge"};
  return fmt::format("{}, in proportion, centred and padded with {}{}", size,
                     fills.at(static_cast<int>(resize.padding)),
                     resize.rectangular && !for_fixed_input
                         ? fmt::format(" to a multiple of {}", resize.multiple)
                         : "");
}

}  // namespace

ImageInput::ImageInput(const std::vector<NetInput>& inputs, DataDescription data,
                       const ImageOptions& options)
    : data_(std::move(data)) {
  const auto holds_info = [](const NetInput& input) { return input.holds_info; };
  const auto info = std::find_if(inputs.begin(), inputs.end(), holds_info);
  if (info != inputs.end()) info_blob_ = info->name;
  if (inputs.size() != (info_blob_.empty() ? 1U : 2U) || std::ranges::all_of(inputs, holds_info)) {
    throw Error(fmt::format("the net has {} inputs, and an image fills one", inputs.size()),
                "give one .npy for each input");
  }
  const NetInput& input = *std::find_if_not(inputs.begin(), inputs.end(), holds_info);
  images_blob_ = input.name;
  if (input.image_layer) {
    const bool annotated = role_of(*input.image_layer) == LayerRole::kObjectDatabase;
    annotated ? follow_annotated_data(*input.image_layer) : follow_data_layer(*input.image_layer);
  } else if (input.shape && input.shape->rank() == 4 &&
             ((*input.shape)[1] == 1 || (*input.shape)[1] == 3)) {
    channels_ = static_cast<int>((*input.shape)[1]);
    resize_to(input.shape->slice(2));
  } else {
    throw Error(
        fmt::format("input `{}` does not take images, which have 1 or 3 channels", input.name),
        "give it an array, as a .npy file");
  }

  if (const auto size = Transformer(transform_).mean_size(); size && geometry_.resizes.empty())
    resize_to(*size);
  transform_.rgb |= options.rgb;
  if (options.pixel_range) data_.pixel_range = options.pixel_range;
  if (options.scale) {
    transform_.scale = *options.scale;
    transform_.deviations.clear();
  }
  if (!options.mean_values.empty() || !options.mean_file.empty()) {
    transform_.mean_file.clear();
    transform_.mean_values =
        options.mean_file.empty() ? options.mean_values : channel_means(options.mean_file);
  }
  transformer_.emplace(transform_);
  if (channels_ == 0) channels_ = transformer_->image_channels();
  if (options.size) resize_to(*options.size);
  if (geometry_.resizes.empty() && transform_.crop_size > 0)
    resize_to({transform_.crop_size, transform_.crop_size});
}

void ImageInput::resize_to(const Shape& size) {
  if (geometry_.resizes.empty())
    geometry_.resizes = {{.interpolations = {augment::Resize::Interpolation::kLinear}}};
  geometry_.resizes[0].height = static_cast<int>(size[0]);
  geometry_.resizes[0].width = static_cast<int>(size[1]);
}

void ImageInput::follow_data_layer(const Params& layer) {
  transform_ = transform_of({layer, Phase::kTest, 0, 1});
  transform_.mirror = false;
  if (layer.has("image_data_param")) {
    const Params list = layer.child("image_data_param");
    channels_ = list.get<bool>("is_color") ? 3 : 1;
    if (list.get<Index>("new_height") > 0)
      resize_to({list.get<Index>("new_height"), list.get<Index>("new_width")});
  }
  if (layer.has("memory_data_param")) {
    const Params memory = layer.child("memory_data_param");
    channels_ = memory.get<int>("channels") == 1 ? 1 : 3;
    resize_to({memory.get<Index>("height"), memory.get<Index>("width")});
  }

  if (data_.stored_shape.rank() != 3) return;
  channels_ = data_.stored_shape[0] == 1 ? 1 : 3;
  resize_to(data_.stored_shape.slice(1));
}

void ImageInput::follow_annotated_data(const Params& layer) {
  transform_ = normalization_of({layer, Phase::kTest, 0, 1});
  geometry_ = augment::options_of(layer, false).steady();
  channels_ = Transformer(transform_).image_channels();
  if (channels_ == 0) channels_ = data_.stored_shape == Shape{1} ? 1 : 3;
}

std::optional<augment::Size> ImageInput::size() const {
  if (geometry_.resizes.empty()) return std::nullopt;
  return augment::Size{geometry_.resizes[0].width, geometry_.resizes[0].height};
}

std::string ImageInput::description(bool for_fixed_input) const {
  const std::string resizing =
      size() ? resizing_in_words(geometry_.resizes[0], for_fixed_input) : "unchanged";
  std::string crop = transform_.crop_size > 0 ? std::to_string(transform_.crop_size) : "none";
  if (geometry_.crop_height > 0)
    crop = fmt::format("{}x{}", geometry_.crop_width, geometry_.crop_height);
  std::string mean = transform_.mean_file.empty() ? "0" : "image";
  if (!transform_.mean_values.empty()) mean = comma_list(transform_.mean_values);
  std::string depth;
  if (const auto& range = data_.pixel_range)
    depth = fmt::format("with more than 8 bits, {} to {} become 0 to 255; ", range->black,
                        range->white);
  return fmt::format(
      "Images: {}size {}, crop {}, {}, mean {}, scale {}{}", depth, resizing, crop,
      channels_ == 1 ? "grey" : (transform_.rgb ? "RGB" : "BGR"), mean, transform_.scale,
      transform_.deviations.empty() ? "" : ", deviation " + comma_list(transform_.deviations));
}

PreparedImage ImageInput::prepare(Image image) const {
  const augment::Augmenter augmenter(geometry_);
  augment::Scene scene{std::move(image)};
  scene.source = scene.size();
  const augment::Canvas canvas = augmenter.canvas_for(scene.size(), augmenter.choose_resize({}));
  scene = augmenter.apply(std::move(scene), canvas, {});

  const Shape shape{scene.image.channels, scene.image.height, scene.image.width};
  Array input{Shape{1}.append(transformer_->output_shape(shape))};
  input.values.resize(input.shape.count());
  if (transform_.crop_size > 0) {
    transformer_->apply(raw_datum(scene.image, 0), {}, input.values.data());
  } else {
    transformer_->apply(scene.image, scene.content.width, scene.content.height,
                        input.values.data());
  }
  PreparedImage prepared{.frame = scene.frame};
  prepared.inputs[images_blob_] = std::move(input);
  const std::array info = scene.info();
  if (!info_blob_.empty()) prepared.inputs[info_blob_] = {{1, 3}, {info.begin(), info.end()}};
  return prepared;
}

Image ImageInput::read(const std::string& path, std::optional<Index> memory_limit) const {
  const Index room = room_beside_file(path, memory_limit);
  DecodedImage decoded =
      decode(path, channels_, room / (kBytesForPixel + (size() ? 0 : kBytesForPixelInFloats)));
  warn_of_depth(path, decoded, data_.pixel_range);
  return std::move(decoded.image);
}

Image ImageInput::read_in_colour(const std::string& path) const {
  return decode(path, 3, kMaxImagePixels).image;
}

DecodedImage ImageInput::decode(const std::string& path, int channels, Index most_pixels) const {
  return decode_file(path, [&](std::string_view bytes) {
    return data_.pixel_range ? decode_image(bytes, channels, most_pixels, data_.pixel_range)
                             : decode_keeping_contrast(bytes, channels, most_pixels);
  });
}

Index room_beside_file(const std::string& path, std::optional<Index> memory_limit) {
  const Index room = memory_limit ? *memory_limit - resident_bytes() : available_bytes();
  std::error_code has_no_size;
  const auto bytes = static_cast<Index>(std::filesystem::file_size(path, has_no_size));
  if (has_no_size) return room;
  // Its bytes, and what they are parsed or copied to.
  if (2 * bytes <= room) return room - bytes;
  throw Error(fmt::format("`{}` has {}, and there is memory for {}", visible(path),
                          format_bytes(bytes), format_bytes(std::max<Index>(room, 0) / 2)),
              "give a smaller file, or raise `--memory_limit`");
}

Image read_image(const std::string& path, int channels) {
  return decode_file(path, [&](std::string_view bytes) { return decode_image(bytes, channels); })
      .image;
}

}  // namespace lungo
