// The masks of detections, as squares of probabilities that span their boxes.
#include <fmt/core.h>

#include "boxes/detections.hpp"
#include "layers/anchor_free/prototypes.hpp"
#include "layers/detection/ground_truth_rows.hpp"

namespace lungo::anchor_free {
namespace {

// Between two pixels of the prototypes, along one axis.
struct Between {
  LUNGO_KERNEL Between(float low, float high, Index sample, Index side, Index pixels) {
    const float along = (static_cast<float>(sample) + 0.5F) / static_cast<float>(side);
    const float place = low + (high - low) * along - 0.5F;
    const float inside = place > 0 ? std::min(place, static_cast<float>(pixels - 1)) : 0;
    before = static_cast<Index>(inside);
    after = std::min(before + 1, pixels - 1);
    share = inside - static_cast<float>(before);
  }
  constexpr float mix(float at_before, float at_after) const {
    return at_before + share * (at_after - at_before);
  }

  Index before;
  Index after;
  float share;
};

struct MaskSources {
  Levels coefficients;
  Levels prototypes;
  const DetectionRow* detections;
  const float* cells;
  Index side;
};

LUNGO_KERNEL void sample_mask_row(Index line, const MaskSources& from, float* masks) {
  const DetectionRow& detection = from.detections[line / from.side];
  const float own = from.cells[line / from.side];
  float* const row = masks + line * from.side;
  if (!(detection.image >= 0 && detection.image < static_cast<float>(from.prototypes.images) &&
        own >= 0 && own < static_cast<float>(from.coefficients.cells))) {
    for (Index x = 0; x < from.side; ++x) row[x] = 0;
    return;
  }
  const auto image = static_cast<Index>(detection.image);
  const Channels coefficients = from.coefficients[from.coefficients.cell(
      image * from.coefficients.cells + static_cast<Index>(own))];
  const Levels::Level& map = from.prototypes.list[0];
  const Box box = from.prototypes.in_cells(detection.box, 0);
  const Between y(box.ymin, box.ymax, line % from.side, from.side, map.height);
  const auto logit = [&](Index column) {
    const auto in_row = [&](Index map_row) {
      return mask_logit(coefficients, from.prototypes[{image, 0, map_row, column}],
                        from.prototypes.channels);
    };
    return y.mix(in_row(y.before), in_row(y.after));
  };
  // Most boxes span fewer pixels than the square has, so neighbours share their two columns.
  Index known = -2;
  float left = 0;
  float right = 0;
  for (Index sample = 0; sample < from.side; ++sample) {
    const Between x(box.xmin, box.xmax, sample, from.side, map.width);
    if (x.before != known) {
      left = x.before == known + 1 ? right : logit(x.before);
      right = logit(x.after);
      known = x.before;
    }
    row[sample] = x.mix(left, right);
  }
  for (Index sample = 0; sample < from.side; ++sample) row[sample] = sigmoid(row[sample]);
}

class PrototypeMasks : public Layer {
 public:
  explicit PrototypeMasks(const LayerSpec& spec)
      : levels_(levels_in(spec, 1, 3,
                          "each one's coefficients, the prototypes, and both tops of "
                          "AnchorFreeOutput")) {
    constexpr Index kLongestSide = 1024;
    const Params params = spec.params.child("prototype_masks_param");
    side_ = params.get<Index>("side");
    if (side_ < 1 || side_ > kLongestSide) {
      throw Error(params.where("side"), fmt::format("`side` cannot be {}", side_),
                  fmt::format("give a number from 1 to {}", kLongestSide));
    }
  }

  void declare(Declaration& d) const override {
    coefficient_levels(d.inputs, levels_);
    require_rows(d.inputs[levels_ + 1], levels_ + 1, DetectionRow::kValues, "detections");
    const Index detections = d.inputs[levels_ + 1].count() / DetectionRow::kValues;
    if (d.inputs[levels_ + 2] != Shape{detections}) {
      throw Error("its last bottom must hold the cell of each detection",
                  "give the second top of AnchorFreeOutput");
    }
    d.output({detections, 1, side_, side_});
    declare_over_levels(d, 0);
  }

  void forward(const Context& c) const override {
    const MaskSources from{{c.inputs.first(levels_), c.layout},
                           {c.inputs.subspan(levels_, 1), c.layout},
                           reinterpret_cast<const DetectionRow*>(c.inputs[levels_ + 1].data),
                           c.inputs[levels_ + 2].data,
                           side_};
    parallel_for<sample_mask_row>(c.device, Tasks{c.outputs[0].shape[0] * side_}, from,
                                  c.outputs[0].data);
  }

  void to_onnx(const Translation& t) const {
    using deploy::Type;
    Builder& b = t.builder();
    const Index height = t.bottom_size(2, levels_);
    const Index width = t.bottom_size(3, levels_);
    const Wire rows = reshape(t.bottom(levels_ + 1), {-1, DetectionRow::kValues});
    const Wire images = cast(pick(rows, 1, 0), Type::kInt64);
    const Wire cells = cast(op("Relu", {t.bottom(levels_ + 2)}), Type::kInt64);
    const Wire coefficients =
        op("GatherND",
           {cells_of(t, 0, levels_), concat({unsqueeze(images, {1}), unsqueeze(cells, {1})}, 1)});
    // Every detection's map in every image, of which it takes its own.
    const Wire maps =
        reshape(op("MatMul", {coefficients, reshape(t.bottom(levels_), {0, 0, height * width})}),
                {-1, 1, height, width});
    const Wire own = images * size_of(rows, 0) + cast(places_along(rows, 0), Type::kInt64);
    const auto x = static_cast<float>(width);
    const auto y = static_cast<float>(height);
    const Wire logits = op(
        "RoiAlign", {maps, slice(rows, 1, 3, DetectionRow::kValues) * b.floats({x, y, x, y}), own},
        {{"output_height", side_}, {"output_width", side_}, {"sampling_ratio", 1}});
    t.give(where(unsqueeze(at_least(t.bottom(levels_ + 2), 0), {1, 2, 3}), op("Sigmoid", {logits}),
                 0));
  }

 private:
  int levels_;
  Index side_;
};

const RegisterLayer<PrototypeMasks> kPrototypeMasks(
    {.name = "PrototypeMasks",
     .summary = "Each detection's mask, as probabilities within its box, from each level's "
                "coefficients, the prototypes, and both tops of AnchorFreeOutput.",
     .inputs = {4, Arity::kAny},
     .options = {"prototype_masks_param"},
     .schema = R"(
  optional uint32 side = 1 [default = 80];  // Of the square that spans a box.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("two_levels", "side: 5",
             {normal({2, 9, 2, 2}), normal({2, 9, 1, 1}), normal({2, 9, 6, 8}),
              labels({1, 1, 24, 7}, 2), labels({24}, 5)});
     }});

}  // namespace
}  // namespace lungo::anchor_free
