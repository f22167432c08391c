#include "data/augment/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "data/image.hpp"

namespace lungo::augment {
namespace {

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kSmallest = 1e-6F;
constexpr float kMostExpansion = 100;
constexpr int kLongestSide = 1 << 15;
constexpr int kMostTrials = 100'000;

template <typename Number>
Number within(const Params& params, const std::string& field, Number low, Number high) {
  const auto value = params.get<Number>(field);
  if (value >= low && value <= high) return value;
  throw Error(params.where(field), fmt::format("`{}` cannot be {}", field, value),
              static_cast<float>(high) == kLargest
                  ? fmt::format("give a number of {} or more", low)
                  : fmt::format("give a number from {} to {}", low, high));
}

float share(const Params& params, const std::string& field) {
  return within(params, field, 0.F, 1.F);
}

Range range_in(const Params& params, const std::string& low, const std::string& high, Range limit) {
  const float least = within(params, low, limit.low, limit.high);
  return {least, within(params, high, least, limit.high)};
}

Distortion distortion_in(const Params& params) {
  const auto added = [&](const std::string& name) {
    const float delta = within(params, name + "_delta", 0.F, 255.F);
    return Jitter{share(params, name + "_prob"), {-delta, delta}};
  };
  const auto factor = [&](const std::string& name) {
    const Jitter jitter{share(params, name + "_prob"),
                        range_in(params, name + "_lower", name + "_upper", {0, 255})};
    if (jitter.probability == 0 || jitter.range.high > 0) return jitter;
    throw Error(params.where(name + "_prob"), fmt::format("the {} would be multiplied by 0", name),
                fmt::format("set `{0}_lower` and `{0}_upper`, as to 0.5 and 1.5", name));
  };
  return {added("brightness"), factor("contrast"), factor("saturation"), added("hue"),
          share(params, "random_order_prob")};
}

CropSampler sampler_in(const Params& params) {
  const Params shape = params.child("sampler");
  CropSampler sampler{.scale = range_in(shape, "min_scale", "max_scale", {kSmallest, 1}),
                      .aspect_ratio = range_in(shape, "min_aspect_ratio", "max_aspect_ratio",
                                               {kSmallest, kLargest}),
                      .most_trials = within(params, "max_trials", 0, kMostTrials)};
  sampler.most_kept =
      params.has("max_sample") ? params.get<Index>("max_sample") : sampler.most_trials;

  // As in the fork, the first kind that is given decides alone.
  const Params constraint = params.child("sample_constraint");
  using Kind = std::pair<std::string, CropSampler::Measure>;
  for (const Kind& kind : {Kind{"jaccard_overlap", CropSampler::Measure::kJaccard},
                           Kind{"sample_coverage", CropSampler::Measure::kSampleCoverage},
                           Kind{"object_coverage", CropSampler::Measure::kObjectCoverage}}) {
    const std::string low = "min_" + kind.first;
    const std::string high = "max_" + kind.first;
    if (!constraint.has(low) && !constraint.has(high)) continue;
    sampler.measure = kind.second;
    if (constraint.has(low)) sampler.wanted.low = constraint.get<float>(low);
    if (constraint.has(high)) sampler.wanted.high = constraint.get<float>(high);
    break;
  }
  return sampler;
}

Emit emit_in(const Params& transform) {
  if (!transform.has("emit_constraint")) return {};
  const Params params = transform.child("emit_constraint");
  if (params.get<std::string>("emit_type") == "CENTER") return {Emit::Rule::kCentre};
  return {Emit::Rule::kCovered, share(params, "emit_overlap")};
}

std::vector<float> colour_in(const Params& params, const char* field) {
  if (params.size(field) == 2 || params.size(field) > 3) {
    throw Error(params.where(field),
                fmt::format("`{}` is given {} times", field, params.size(field)),
                "give it once, or once for each of the three channels");
  }
  return params.list<float>(field);
}

Resize resize_in(const Params& params) {
  static const std::map<std::string, Resize::Mode> kModes = {
      {"WARP", Resize::Mode::kWarp},
      {"FIT_SMALL_SIZE", Resize::Mode::kFitSmallSide},
      {"FIT_LARGE_SIZE_AND_PAD", Resize::Mode::kFitAndPad}};
  static const std::map<std::string, Resize::Padding> kPaddings = {
      {"CONSTANT", Resize::Padding::kConstant},
      {"MIRRORED", Resize::Padding::kMirrored},
      {"REPEAT_NEAREST", Resize::Padding::kNearest}};
  static const std::map<std::string, Resize::Interpolation> kInterpolations = {
      {"LINEAR", Resize::Interpolation::kLinear},
      {"AREA", Resize::Interpolation::kArea},
      {"NEAREST", Resize::Interpolation::kNearest},
      {"CUBIC", Resize::Interpolation::kCubic},
      {"LANCZOS4", Resize::Interpolation::kLanczos}};
  Resize resize{.mode = kModes.at(params.get<std::string>("resize_mode")),
                .height = within(params, "height", 1, kLongestSide),
                .width = within(params, "width", 1, kLongestSide),
                .weight = within(params, "prob", 0.F, kLargest),
                .padding = kPaddings.at(params.get<std::string>("pad_mode")),
                .pad_values = colour_in(params, "pad_value"),
                .longest_side = within(params, "max_size", 0, kLongestSide),
                .multiple = within(params, "pad_to_multiple", 1, kLongestSide)};
  for (const std::string& name : params.list<std::string>("interp_mode"))
    resize.interpolations.push_back(kInterpolations.at(name));
  if (resize.interpolations.empty()) resize.interpolations = {Resize::Interpolation::kLinear};
  resize.rectangular = resize.mode == Resize::Mode::kFitAndPad && params.has("pad_to_multiple");
  for (const std::string field : {"max_size", "pad_to_multiple"}) {
    if (!params.has(field) || resize.mode == Resize::Mode::kFitSmallSide ||
        (resize.rectangular && field == "pad_to_multiple"))
      continue;
    throw Error(params.where(field), fmt::format("`{}` means nothing at a fixed size", field),
                "remove it, or set `resize_mode: FIT_SMALL_SIZE`");
  }
  return resize;
}

Noise noise_in(const Params& transform) {
  if (!transform.has("noise_param")) return {};
  const Params params = transform.child("noise_param");
  const Params speckles = params.child("saltpepper_param");
  return {.probability = params.has("prob") ? share(params, "prob") : 1,
          .decolorize = params.get<bool>("decolorize"),
          .blur = params.get<bool>("gauss_blur"),
          .equalize = params.get<bool>("hist_eq"),
          .clahe = params.get<bool>("clahe"),
          .jpeg_quality = static_cast<int>(within(params, "jpeg", -1.F, 100.F)),
          .erode = params.get<bool>("erode"),
          .posterize = params.get<bool>("posterize"),
          .invert = params.get<bool>("inverse"),
          .speckled_fraction = params.get<bool>("saltpepper") ? share(speckles, "fraction") : 0,
          .speckle_values = colour_in(speckles, "value"),
          .to_hsv = params.get<bool>("convert_to_hsv"),
          .to_lab = params.get<bool>("convert_to_lab")};
}

void read_crop(const Params& transform, Options& options) {
  const int square = within(transform, "crop_size", 0, kLongestSide);
  options.crop_height = square > 0 ? square : within(transform, "crop_h", 0, kLongestSide);
  options.crop_width = square > 0 ? square : within(transform, "crop_w", 0, kLongestSide);
  if ((options.crop_height == 0) != (options.crop_width == 0)) {
    throw Error(transform.where(options.crop_height > 0 ? "crop_h" : "crop_w"),
                "only one of `crop_h` and `crop_w` is set", "set both, or `crop_size`");
  }
  for (const Resize& resize : options.resizes) {
    if (resize.rectangular && options.crop_height > 0) {
      throw Error(transform.where(square > 0 ? "crop_size" : "crop_h"),
                  "a crop may not fit in a letterbox with `pad_to_multiple`", "remove one of them");
    }
    if (resize.height >= options.crop_height && resize.width >= options.crop_width) continue;
    throw Error(transform.where(square > 0 ? "crop_size" : "crop_h"),
                fmt::format("a crop of {}x{} does not fit in an image resized to {}x{}",
                            options.crop_width, options.crop_height, resize.width, resize.height),
                "make the crop smaller, or `resize_param` larger");
  }
}

Affine affine_in(const Params& transform, const Options& others) {
  constexpr Index kMebibyte = 1 << 20;
  if (others.resizes.empty() || others.resizes[0].mode == Resize::Mode::kFitSmallSide ||
      others.crop_height > 0 || others.expansion.probability > 0 || !others.samplers.empty()) {
    throw Error(transform.where("affine_param"),
                "an affine map takes the place of crops and of `expand_param`, and needs a size",
                "remove those, and give a `resize_param` with WARP or FIT_LARGE_SIZE_AND_PAD");
  }
  for (const Resize& resize : others.resizes) {
    if (resize.padding == Resize::Padding::kConstant &&
        resize.interpolations == std::vector{Resize::Interpolation::kLinear})
      continue;
    throw Error(transform.where("affine_param"),
                "an affine map is bilinear, and pads with a colour",
                "remove `interp_mode` and `pad_mode` from its `resize_param`");
  }
  const Params params = transform.child("affine_param");
  return {within(params, "scale", 0.F, 0.99F), share(params, "translate"),
          within(params, "rotate", 0.F, 180.F), within(params, "shear", 0.F, 40.F),
          params.get<Index>("cache_size") * kMebibyte};
}

}  // namespace

bool Emit::keeps(const Box& window, const Box& box) const {
  if (rule == Rule::kCovered) return coverage(box, window) > least_covered;
  return rule == Rule::kAll || (box.centre_x() >= window.xmin && box.centre_x() <= window.xmax &&
                                box.centre_y() >= window.ymin && box.centre_y() <= window.ymax);
}

Options Options::steady() const {
  Options kept{.fill = fill, .noise = noise, .crop_height = crop_height, .crop_width = crop_width};
  if (noise.probability < 1) kept.noise = {};
  if (resizes.empty()) return kept;
  kept.resizes = {resizes.front()};
  kept.resizes[0].interpolations.resize(1);
  return kept;
}

std::optional<PhotoOptions> photo_options_of(const Params& transform) {
  const bool crops = transform.has("resized_crop_param");
  const bool erases = transform.has("erase_param");
  if (!crops && !erases && !transform.has("distort_param")) return std::nullopt;
  const auto aspect_ratio = [](const Params& params) {
    return within(params, "max_aspect_ratio", 1.F, kMostExpansion);
  };
  PhotoOptions options{.distortion = distortion_in(transform.child("distort_param"))};
  if (const Params crop = transform.child("resized_crop_param"); crops) {
    if (transform.get<Index>("crop_size") == 0 || transform.has("mean_file")) {
      throw Error(crop.where(), "`resized_crop_param` needs a `crop_size`, and no `mean_file`",
                  "give the side of the net's input as `crop_size`, and means as `mean_value`");
    }
    options.resized_crop = {{within(crop, "min_area", kSmallest, 1.F), 1}, aspect_ratio(crop)};
  }
  if (const Params erase = transform.child("erase_param"); erases) {
    options.erase_probability = share(erase, "prob");
    options.erased = {range_in(erase, "min_area", "max_area", {0, 1}), aspect_ratio(erase)};
  }
  return options;
}

Options options_of(const Params& layer, bool training) {
  const Params transform = layer.child("transform_param");
  for (const char* field : {"resized_crop_param", "erase_param"}) {
    if (!transform.has(field)) continue;
    throw Error(transform.where(field), fmt::format("only Data and ImageData apply `{}`", field),
                "remove the field; `batch_sampler` and `affine_param` crop images with objects");
  }
  const Params data = layer.child("annotated_data_param");
  Options options{.distortion = distortion_in(transform.child("distort_param")),
                  .fill = colour_in(transform, "mean_value"),
                  .emit = emit_in(transform),
                  .mosaic_probability = share(data, "mosaic_prob"),
                  .mosaic_until = share(data, "mosaic_until"),
                  .noise = noise_in(transform),
                  .training = training,
                  .mirror = transform.get<bool>("mirror")};
  if (transform.get<bool>("rgb")) std::reverse(options.fill.begin(), options.fill.end());
  if (transform.has("expand_param")) {
    const Params expand = transform.child("expand_param");
    options.expansion = {share(expand, "prob"),
                         {1, within(expand, "max_expand_ratio", 1.F, kMostExpansion)}};
  }
  for (const Params& sampler : data.children("batch_sampler")) {
    if (sampler.get<bool>("use_original_image")) options.samplers.push_back(sampler_in(sampler));
  }
  for (const Params& resize : transform.children("resize_param")) {
    std::vector<float>& pad = options.resizes.emplace_back(resize_in(resize)).pad_values;
    if (transform.get<bool>("rgb")) std::reverse(pad.begin(), pad.end());
    if (options.resizes.back().mode == options.resizes.front().mode) continue;
    throw Error(resize.where("resize_mode"), "its `resize_param`s have different modes",
                "give them all one `resize_mode`");
  }
  read_crop(transform, options);
  if (training && transform.has("affine_param")) options.affine = affine_in(transform, options);
  return options;
}

}  // namespace lungo::augment
