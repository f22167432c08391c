// The layers that give values for each RoI.
#include <algorithm>
#include <cmath>

#include "export/onnx/boxes.hpp"
#include "export/onnx/translation.hpp"
#include "layers/regions/rois.hpp"

namespace lungo::deploy {
namespace {

// For each RoI, the number of the feature map that it samples, or -1 if it names no image.
Wire levels_of(const Translation& t, const Params& options, const Wire& images, const Wire& boxes) {
  const Wire sides = op("Relu", {slice(boxes, 1, 2, 4) - slice(boxes, 1, 0, 2)});
  const Wire size = op("Sqrt", {pick(sides, 1, 0) * pick(sides, 1, 1)});
  const float unit =
      16 * options.get<float>("spatial_scale") / options.get<float>("canonical_size");
  const Wire doublings = op("Log", {size * unit}) * (1 / std::log(2.F)) + 1e-6F;
  const Wire level = op("Floor", {clip(doublings, 0, static_cast<float>(t.bottoms() - 2))});
  const Wire batch = cast(size_of(t.bottom(), 0), Type::kFloat);
  return where(op("And", {at_least(images, 0), op("Less", {images, batch})}), level, -1);
}

// It leaves out the rows of `pad_rois`, which serve only Lungo's own plans.
void roi_align(const Translation& t) {
  const Params options = t.options("roi_align_param");
  Builder& b = t.builder();
  const int maps = t.bottoms() - 1;
  const Wire rois = reshape(t.bottom(maps), {-1, RoiRow::kValues});
  const Wire images = pick(rois, 1, 0);
  const Wire boxes = slice(rois, 1, 1, RoiRow::kValues);
  const Wire levels = levels_of(t, options, images, boxes);

  std::vector<Wire> places;
  std::vector<Wire> features;
  for (int map = 0; map < maps; ++map) {
    const Wire is_here = op("Equal", {levels, b.scalar(static_cast<float>(map))});
    const Wire own = places.emplace_back(pick(op("NonZero", {is_here}), 0, 0));
    features.push_back(op("RoiAlign",
                          {t.bottom(map), op("Gather", {boxes, own}),
                           cast(op("Gather", {images, own}), Type::kInt64)},
                          {{"output_height", t.top_size(2)},
                           {"output_width", t.top_size(3)},
                           {"sampling_ratio", std::max(options.get<int>("sampling_ratio"), 0)},
                           {"spatial_scale", std::ldexp(options.get<float>("spatial_scale"), -map)},
                           {"coordinate_transformation_mode",
                            options.get<bool>("aligned") ? "half_pixel" : "output_half_pixel"}}));
  }
  const Wire shape = concat({op("Shape", {images}), b.ints(t.top_shape().slice(1).dims())}, 0);
  t.give(op("ScatterND", {op("Expand", {b.scalar(0), shape}), unsqueeze(concat(places, 0), {1}),
                          concat(features, 0)}));
}

void pick_class(const Translation& t) {
  const Wire labels = reshape(t.bottom(1), {-1, 1});
  const Wire rows = unsqueeze(places_along(labels, 0), {1});
  const Wire places = cast(concat({rows, op("Relu", {labels})}, 1), Type::kInt64);
  const Wire picked = unsqueeze(op("GatherND", {t.bottom(), places}), {1});
  t.give(where(unsqueeze(at_least(labels, 0), {2, 3}), picked, 0));
}

const RegisterTranslations kRegionFeatures = {{"PickClass", pick_class}, {"ROIAlign", roi_align}};

}  // namespace
}  // namespace lungo::deploy
