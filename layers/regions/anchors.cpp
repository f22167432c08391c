// The anchors of a feature pyramid, placed as torchvision places them.
#include <fmt/core.h>

#include <cmath>

#include "layers/regions/rois.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

struct AnchorGrid {
  Index width;
  Index step_down;
  Index step_across;
  Index in_cell;
};

LUNGO_KERNEL void repeat_anchor(Index cell, const AnchorGrid& grid, const AnchorRow& centred,
                                AnchorRow* first) {
  const Index x = cell % grid.width * grid.step_across;
  const Index y = cell / grid.width * grid.step_down;
  first[cell * grid.in_cell] = {centred.level,
                                centred.box.shifted(static_cast<float>(x), static_cast<float>(y))};
}

class Anchors : public Layer {
 public:
  explicit Anchors(const LayerSpec& spec) : levels_(spec.inputs - 1) {
    const Params params = spec.params.child("anchors_param");
    sizes_ = positive_numbers(params, "size", {});
    ratios_ = positive_numbers(params, "aspect_ratio", {0.5F, 1, 2});
    if (std::ssize(sizes_) != levels_) {
      throw Error(params.where("size"),
                  fmt::format("it has {} of `size` for {} of feature maps", sizes_.size(), levels_),
                  "give one for each bottom but the last, which is the net's input");
    }
  }

  void declare(Declaration& d) const override {
    Index cells = 0;
    for (int level = 0; level < levels_; ++level) cells += images_at(d, level).count(2);
    images_at(d, levels_);
    d.output({cells * std::ssize(ratios_), AnchorRow::kValues});
    d.layouts = Layouts::kAny;
    declare_no_gradients(d);
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const Shape& input = c.inputs[levels_].shape;
    auto* rows = reinterpret_cast<AnchorRow*>(c.outputs[0].data);
    for (int level = 0; level < levels_; ++level) {
      const Shape& map = c.inputs[level].shape;
      if (map.count(2) == 0) continue;
      const AnchorGrid grid{map[3], input[2] / map[2], input[3] / map[3], std::ssize(ratios_)};
      for (Index i = 0; i < grid.in_cell; ++i) {
        const float stretch = std::sqrt(ratios_[i]);
        const float x = std::nearbyint(1 / stretch * sizes_[level] / 2);
        const float y = std::nearbyint(stretch * sizes_[level] / 2);
        parallel_for<repeat_anchor>(c.device, map.count(2), grid,
                                    AnchorRow{static_cast<float>(level), {-x, -y, x, y}}, rows + i);
      }
      rows += map.count(2) * grid.in_cell;
    }
  }

  static void to_onnx(const Translation& t) { t.give_constant(); }

 private:
  int levels_;
  std::vector<float> sizes_;
  std::vector<float> ratios_;
};

const RegisterLayer<Anchors> kAnchors(
    {.name = "Anchors",
     .summary = "Rows of level and box for each place of each feature map. The last bottom is the "
                "net's input.",
     .inputs = {2, Arity::kAny},
     .options = {"anchors_param"},
     .schema = R"(
  repeated float size = 1;  // For each feature map, the root of its anchors' area, in pixels.
  repeated float aspect_ratio = 2;  // Height over width. By default 0.5, 1 and 2.)",
     .wire_number = 7030,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("two_levels", "size: [8, 16]",
             {normal({2, 3, 4, 5}), normal({2, 3, 2, 3}), normal({2, 3, 16, 20})});
     }});

}  // namespace
}  // namespace lungo
