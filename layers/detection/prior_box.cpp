#include <fmt/core.h>

#include <cmath>

#include "layers/vision/images.hpp"

namespace lungo {
namespace {

struct Extent {
  float width = 0;
  float height = 0;
};

struct CellPrior {
  Extent size;    // In pixels.
  Extent offset;  // Of its centre, in steps from the cell's corner.
};

// As many of a cell's priors as one launch takes.
struct PriorRun {
  static constexpr Index kMost = 16;

  Index first;
  std::array<CellPrior, kMost> priors;
};

struct PriorGrid {
  Index columns;
  Index per_cell;
  Index values;  // Of all the boxes. Their variances follow.
  Extent image;
  Extent step;
  bool clip;
  std::array<float, 4> variances;
};

// In doubles, so that every device rounds alike: a tie in matching hangs on the last bit.
LUNGO_KERNEL void place_prior(Index cell, Index kind, const PriorGrid& grid, const PriorRun& run,
                              float* priors) {
  const CellPrior& prior = run.priors[kind];
  const float x = (static_cast<float>(cell % grid.columns) + prior.offset.width) * grid.step.width;
  const Index row = cell / grid.columns;
  const float y = (static_cast<float>(row) + prior.offset.height) * grid.step.height;
  float* box = priors + 4 * (cell * grid.per_cell + run.first + kind);
  for (int i = 0; i < 4; ++i) {
    const double half = i < 2 ? -0.5 : 0.5;
    const auto corner =
        static_cast<float>(i % 2 == 0 ? (x + half * prior.size.width) / grid.image.width
                                      : (y + half * prior.size.height) / grid.image.height);
    box[i] = grid.clip ? std::min(std::max(corner, 0.F), 1.F) : corner;
    box[grid.values + i] = grid.variances[i];
  }
}

std::vector<float> positive_list(const Params& params, const char* field) {
  std::vector<float> values = params.list<float>(field);
  for (int i = 0; i < std::ssize(values); ++i) {
    if (values[i] > 0 && std::isfinite(values[i])) continue;
    throw Error(params.where(field, i), fmt::format("its `{}` is {}", field, values[i]),
                "give one above 0");
  }
  return values;
}

std::vector<float> aspect_ratios(const Params& params) {
  std::vector<float> ratios;
  for (const float ratio : positive_list(params, "aspect_ratio")) {
    const auto is_same = [&](float known) { return std::abs(known - ratio) < 1e-6F; };
    if (is_same(1) || std::any_of(ratios.begin(), ratios.end(), is_same)) continue;
    ratios.push_back(ratio);
    if (params.get<bool>("flip")) ratios.push_back(1 / ratio);
  }
  return ratios;
}

std::vector<Extent> sizes_by_ratio(const Params& params) {
  // The fork cuts sizes to whole pixels, and trained weights depend on that. OpenCV does not.
  const auto cut = [&](float size) { return params.has("offset_h") ? size : std::trunc(size); };
  const std::vector<float> least = positive_list(params, "min_size");
  const std::vector<float> most = positive_list(params, "max_size");
  if (least.empty() || (!most.empty() && most.size() != least.size())) {
    throw Error(
        params.where("max_size"),
        fmt::format("it has {} of `min_size` and {} of `max_size`", least.size(), most.size()),
        "give at least one `min_size`, and a `max_size` for each or for none");
  }
  const std::vector<float> ratios = aspect_ratios(params);
  std::vector<Extent> sizes;
  for (int i = 0; i < std::ssize(least); ++i) {
    const float side = cut(least[i]);
    if (side < 1) {
      throw Error(params.where("min_size", i), fmt::format("its `min_size` is {}", least[i]),
                  "give it in pixels of the net's input, not as a fraction");
    }
    sizes.push_back({side, side});
    if (!most.empty()) {
      if (most[i] <= least[i]) {
        throw Error(params.where("max_size", i),
                    fmt::format("its `max_size` is {}, and its `min_size` {}", most[i], least[i]),
                    "make `max_size` the larger");
      }
      const float between = std::sqrt(side * cut(most[i]));
      sizes.push_back({between, between});
    }
    for (const float ratio : ratios)
      sizes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
  }
  return sizes;
}

// OpenCV's lists of widths and heights, which stand in for the fork's `replaced` fields.
std::vector<Extent> extent_pairs(const Params& params, const char* width, const char* height,
                                 std::initializer_list<const char*> replaced) {
  const std::vector<float> widths = params.list<float>(width);
  const std::vector<float> heights = params.list<float>(height);
  if (widths.size() != heights.size()) {
    throw Error(params.where(widths.empty() ? height : width),
                fmt::format("it has {} of `{}` and {} of `{}`", widths.size(), width,
                            heights.size(), height),
                "give as many of each");
  }
  for (const char* field : replaced) {
    if (widths.empty() || !params.has(field)) continue;
    throw Error(params.where(field),
                fmt::format("it takes `{}`, or else `{}` and `{}`", field, height, width),
                "keep one of the two forms");
  }
  std::vector<Extent> pairs(widths.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {widths[i], heights[i]};
  return pairs;
}

std::vector<CellPrior> cell_priors(const Params& params) {
  for (const char* field : {"width", "height"}) positive_list(params, field);
  std::vector<Extent> sizes =
      extent_pairs(params, "width", "height", {"min_size", "max_size", "aspect_ratio"});
  if (sizes.empty()) sizes = sizes_by_ratio(params);
  std::vector<Extent> offsets = extent_pairs(params, "offset_w", "offset_h", {"offset"});
  if (offsets.empty()) offsets = {{params.get<float>("offset"), params.get<float>("offset")}};
  std::vector<CellPrior> priors;
  for (const Extent& size : sizes) {
    for (const Extent& offset : offsets) priors.push_back({size, offset});
  }
  return priors;
}

std::array<float, 4> variances_in(const Params& params) {
  const std::vector<float> given = positive_list(params, "variance");
  if (given.size() == 4) return {given[0], given[1], given[2], given[3]};
  if (given.size() > 1) {
    throw Error(params.where("variance"), fmt::format("it has {} of `variance`", given.size()),
                "give one, or four");
  }
  const float all = given.empty() ? 0.1F : given[0];
  return {all, all, all, all};
}

std::optional<Extent> extent_in(const Params& params, const char* both, const char* height,
                                const char* width) {
  if (params.has(height) != params.has(width) || (params.has(both) && params.has(height))) {
    throw Error(params.where(params.has(height) ? height : width),
                fmt::format("it takes `{}`, or else both `{}` and `{}`", both, height, width),
                "keep one of the two forms");
  }
  const auto value = [&](const char* field) {
    const bool in_pixels = std::string_view(field).starts_with("img");
    const float size =
        in_pixels ? static_cast<float>(params.get<Index>(field)) : params.get<float>(field);
    if (size > 0) return size;
    throw Error(params.where(field), fmt::format("its `{}` is {}", field, size),
                "give one above 0, or leave it out");
  };
  if (params.has(both)) return Extent{value(both), value(both)};
  if (params.has(height)) return Extent{value(width), value(height)};
  return std::nullopt;
}

// A `step` of 0 is as none, so that a block can leave it open.
std::optional<Extent> step_in(const Params& params) {
  if (params.get<float>("step") == 0 && !params.has("step_h") && !params.has("step_w")) return {};
  return extent_in(params, "step", "step_h", "step_w");
}

Extent extent_of(const Shape& shape) {
  return {static_cast<float>(shape[3]), static_cast<float>(shape[2])};
}

class PriorBox : public Layer {
 public:
  explicit PriorBox(const LayerSpec& spec) : PriorBox(spec.params.child("prior_box_param")) {}

  void declare(Declaration& d) const override {
    for (const Shape& input : d.inputs) require_images(input);
    d.output({1, 2, 4 * d.inputs[0].count(2) * std::ssize(priors_)});
    d.inputs_without_gradient = {0, 1};
    d.layouts = Layouts::kToPlanar;
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const Shape& map = c.inputs[0].shape;
    const Extent cells = extent_of(map);
    const Extent image = image_.value_or(extent_of(c.inputs[1].shape));
    const Extent step =
        step_.value_or(Extent{image.width / cells.width, image.height / cells.height});
    const PriorGrid grid{map[3], std::ssize(priors_), c.outputs[0].shape[2], image, step,
                         clip_,  variances_};
    for (Index first = 0; first < grid.per_cell; first += PriorRun::kMost) {
      PriorRun run{first, {}};
      const Index count = std::min(grid.per_cell - first, Index{PriorRun::kMost});
      std::copy_n(priors_.begin() + first, count, run.priors.begin());
      parallel_for<place_prior>(c.device, Grid{map.count(2), count}, grid, run, c.outputs[0].data);
    }
  }

  static void to_onnx(const Translation& t) { t.give_constant(); }

 private:
  explicit PriorBox(const Params& params)
      : priors_(cell_priors(params)),
        variances_(variances_in(params)),
        image_(extent_in(params, "img_size", "img_h", "img_w")),
        step_(step_in(params)),
        clip_(params.get<bool>("clip")) {}

  std::vector<CellPrior> priors_;
  std::array<float, 4> variances_;
  std::optional<Extent> image_;
  std::optional<Extent> step_;
  bool clip_;
};

const RegisterLayer<PriorBox> kPriorBox(
    {.name = "PriorBox",
     .summary = "The default boxes of each cell of a feature map, as fractions of the second "
                "bottom, and their variances.",
     .inputs = {2},
     .options = {"prior_box_param"},
     .schema = R"(
  enum CodeType { CORNER = 1; CENTER_SIZE = 2; CORNER_SIZE = 3; }
  repeated float min_size = 1;  // The side of a square prior, in pixels.
  repeated float max_size = 2;  // For each `min_size`, adds a square of their geometric mean.
  repeated float aspect_ratio = 3;  // Adds a prior of this width over height for each `min_size`.
  optional bool flip = 4 [default = true];  // Adds the inverse of each ratio too.
  optional bool clip = 5 [default = false];  // Clips priors to the image.
  repeated float variance = 6;  // One or four factors of the offsets. By default 0.1.
  optional uint32 img_size = 7;  // The image's side. By default, the second bottom's size.
  optional uint32 img_h = 8;  // Its height, in place of `img_size`.
  optional uint32 img_w = 9;  // Its width, in place of `img_size`.
  optional float step = 10;  // Pixels between cells. By default, the image's size over the map's.
  optional float step_h = 11;  // Down, in place of `step`.
  optional float step_w = 12;  // Across, in place of `step`.
  optional float offset = 13 [default = 0.5];  // A prior's centre in its cell, in steps.
  // OpenCV's, in place of `offset`: each size is placed at each of these.
  repeated float offset_h = 14;
  repeated float offset_w = 15;  // One for each `offset_h`.
  repeated float width = 16;  // OpenCV's, in pixels, in place of the sizes and ratios.
  repeated float height = 17;  // One for each `width`.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("many", "min_size: [4, 6, 9] max_size: [6, 9, 14] aspect_ratio: [2, 3]",
             {normal({2, 3, 4, 5}), normal({2, 3, 16, 20})});
     }});

}  // namespace
}  // namespace lungo
