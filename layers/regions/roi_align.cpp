// RoIAlign (He et al., 2017) over the levels of a feature pyramid (Lin et al., 2017).
#include <fmt/core.h>

#include "layers/regions/bilinear_bins.hpp"
#include "layers/vision/images.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// Where one RoI samples.
struct RoiWindow {
  static constexpr Index kFloats = 8;
  int level = -1;
  int image = 0;
  Strip rows;
  Strip columns;
};
static_assert(sizeof(RoiWindow) == RoiWindow::kFloats * sizeof(float));

struct AlignRule {
  Index height;
  Index width;
  float scale;
  int samples;
  bool aligned;
  float canonical_size;
};

LUNGO_KERNEL void place_window(Index i, const AlignRule& rule, Index levels, Index images,
                               const RoiRow* rois, RoiWindow* windows) {
  windows[i] = {};
  if (!rois[i].is_among(images)) return;
  const float size = std::sqrt(rois[i].box.area()) / rule.canonical_size;
  // The small addend keeps a size of exactly a power of two from rounding down.
  const Index level = whole_within(std::log2(size * 16 * rule.scale) + 1e-6F, levels - 1);
  const float scale = rule.scale / static_cast<float>(Index{1} << level);
  const Box box = rois[i].box.scaled(scale, scale);
  windows[i] = {static_cast<int>(level), static_cast<int>(rois[i].image),
                Strip::over(box.ymin, box.ymax, rule.height, rule.samples, rule.aligned),
                Strip::over(box.xmin, box.xmax, rule.width, rule.samples, rule.aligned)};
}

struct PyramidLevel {
  int number;
  Images map;
  Images bins;
  Index rois;
  const RoiWindow* windows;
};

struct AverageBin {
  template <int Most>
  LUNGO_KERNEL void run(Index position, Index first, Index count) const {
    const Images& map = level.map;
    const Index roi = position / level.bins.pixels();
    const Index bin = position % level.bins.pixels();
    const RoiWindow window = level.windows[roi];
    if (window.level != level.number) return;

    std::array<float, Most> sums;
    for (Index c = 0; c < count; ++c) sums[c] = 0;
    const Place plane{window.image, first};
    for (int i = 0; i < window.rows.samples; ++i) {
      const Tap row = window.rows.tap(bin / level.bins.width, i, map.height);
      for (int j = 0; row.inside && j < window.columns.samples; ++j) {
        const Tap column = window.columns.tap(bin % level.bins.width, j, map.width);
        if (!column.inside) continue;
        const float* top_left = x + map.index(plane, row.low, column.low);
        const float* top_right = x + map.index(plane, row.low, column.high);
        const float* low_left = x + map.index(plane, row.high, column.low);
        const float* low_right = x + map.index(plane, row.high, column.high);
        const float left = column.low_share();
        const float right = column.high_share;
        LUNGO_INDEPENDENT
        for (Index c = 0; c < count; ++c) {
          sums[c] += row.low_share() * (left * top_left[c] + right * top_right[c]) +
                     row.high_share * (left * low_left[c] + right * low_right[c]);
        }
      }
    }
    const float share = share_of_point(window.rows, window.columns);
    float* out = y + level.bins.index(roi, first, bin);
    for (Index c = 0; c < count; ++c) out[c] = share * sums[c];
  }

  PyramidLevel level;
  const float* x;
  float* y;
};

// One item owns a row of the map, and goes through the RoIs in order. So no two write to one place,
// and the sums are the same in every run on every device.
struct SpreadIntoRow {
  template <int Most>
  LUNGO_KERNEL void run(Index line, Index first, Index count) const {
    const Place at{line / level.map.height, first, line % level.map.height};
    const Index channels = Most == 1 ? 1 : count;
    for (Index roi = 0; roi < level.rois; ++roi) {
      const RoiWindow& window = level.windows[roi];
      if (window.level != level.number || window.image != at.image ||
          !window.rows.may_reach(at.row, level.bins.height)) {
        continue;
      }
      for (Index bin_row = 0; bin_row < level.bins.height; ++bin_row) {
        float share = 0;
        for (int i = 0; i < window.rows.samples; ++i)
          share += window.rows.tap(bin_row, i, level.map.height).share_of(at.row);
        if (share == 0) continue;
        spread(window.columns, share * share_of_point(window.rows, window.columns),
               {roi, first, bin_row}, at, channels);
      }
    }
  }

  LUNGO_KERNEL void spread(Strip columns, float share, const Place& from, const Place& to,
                           Index channels) const {
    for (Index bin = 0; bin < level.bins.width; ++bin) {
      const float* gradient = dy + level.bins.index(from, from.row, bin);
      for (int j = 0; j < columns.samples; ++j) {
        const Tap tap = columns.tap(bin, j, level.map.width);
        if (!tap.inside) continue;
        add(gradient, share * tap.low_share(), dx + level.map.index(to, to.row, tap.low), channels);
        add(gradient, share * tap.high_share, dx + level.map.index(to, to.row, tap.high), channels);
      }
    }
  }

  static LUNGO_KERNEL void add(const float* from, float factor, float* to, Index count) {
    LUNGO_INDEPENDENT
    for (Index c = 0; c < count; ++c) to[c] += factor * from[c];
  }

  PyramidLevel level;
  const float* dy;
  float* dx;
};

// A multiple of 4, and from 32 on one of four counts in each doubling.
Index padded_count(Index rois) {
  Index step = 4;
  while (rois > 8 * step) step *= 2;
  return divide_up(rois, step) * step;
}

class RoiAlign : public Layer {
 public:
  explicit RoiAlign(const LayerSpec& spec) : levels_(spec.inputs - 1) {
    const Params params = spec.params.child("roi_align_param");
    rule_ = {positive_count(params, "pooled_h"),
             positive_count(params, "pooled_w"),
             positive_number(params, "spatial_scale"),
             params.get<int>("sampling_ratio"),
             params.get<bool>("aligned"),
             positive_number(params, "canonical_size")};
    pads_ = params.get<bool>("pad_rois");
    if (rule_.samples > Strip::kMostSamples) {
      throw Error(params.where("sampling_ratio"),
                  fmt::format("its `sampling_ratio` is over {}", int{Strip::kMostSamples}),
                  "2 is usual, and 0 follows the size of each RoI");
    }
  }

  void declare(Declaration& d) const override {
    const Index rois = row_count(d, levels_, RoiRow::kValues, "RoIs");
    for (int level = 0; level < levels_; ++level) {
      if (images_at(d, level).slice(0, 2) == d.inputs[0].slice(0, 2)) continue;
      throw Error(fmt::format("its feature maps {} and {} differ in images or channels",
                              d.inputs[0].str(), d.inputs[level].str()),
                  "give the layers that make them one `num_output`");
    }
    d.output({pads_ ? padded_count(rois) : rois, d.inputs[0][1], rule_.height, rule_.width});
    d.layouts = Layouts::kAny;
    d.inputs_without_gradient = {levels_};
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.saved = {r.outputs[0][0] * RoiWindow::kFloats};
    r.backward_reads({});
  }

  void forward(const Context& c) const override {
    const Tensor& y = c.outputs[0];
    const Index rois = level_of(c, 0).rois;
    parallel_for<place_window>(c.device, rois, rule_, Index{levels_}, c.inputs[0].shape[0],
                               items_in<RoiRow>(c.inputs[levels_]),
                               reinterpret_cast<RoiWindow*>(c.saved[0].data));
    c.device.zero(y.data, y.count());
    for (int level = 0; level < levels_; ++level) {
      for_each_channel_run(c.device, ChannelView::of(y.shape.with(0, rois), c.layout), c.layout,
                           AverageBin{level_of(c, level), c.inputs[level].data, y.data});
    }
  }

  void backward(const Context& c) const override {
    for (int level = 0; level < levels_; ++level) {
      const Tensor& dx = c.input_gradients[level];
      if (!dx) continue;
      c.device.zero(dx.data, dx.count());
      for_each_channel_run(c.device, ChannelView::of(dx.shape.slice(0, 3), c.layout), c.layout,
                           SpreadIntoRow{level_of(c, level), c.output_gradients[0].data, dx.data});
    }
  }

  // It leaves out the rows of `pad_rois`, which serve only Lungo's own plans.
  void to_onnx(const Translation& t) const {
    Builder& b = t.builder();
    const Wire rois = reshape(t.bottom(levels_), {-1, RoiRow::kValues});
    const Wire images = pick(rois, 1, 0);
    const Wire boxes = slice(rois, 1, 1, RoiRow::kValues);
    const Wire levels = onnx_levels(t, images, boxes);

    std::vector<Wire> places;
    std::vector<Wire> features;
    for (int map = 0; map < levels_; ++map) {
      const Wire is_here = op("Equal", {levels, b.scalar(static_cast<float>(map))});
      const Wire own = places.emplace_back(pick(op("NonZero", {is_here}), 0, 0));
      features.push_back(op("RoiAlign",
                            {t.bottom(map), op("Gather", {boxes, own}),
                             cast(op("Gather", {images, own}), deploy::Type::kInt64)},
                            {{"output_height", rule_.height},
                             {"output_width", rule_.width},
                             {"sampling_ratio", std::max(rule_.samples, 0)},
                             {"spatial_scale", std::ldexp(rule_.scale, -map)},
                             {"coordinate_transformation_mode",
                              rule_.aligned ? "half_pixel" : "output_half_pixel"}}));
    }
    const Wire shape = concat(
        {op("Shape", {images}), b.ints({t.bottom_shape()[1], rule_.height, rule_.width})}, 0);
    t.give(op("ScatterND", {op("Expand", {b.scalar(0), shape}), unsqueeze(concat(places, 0), {1}),
                            concat(features, 0)}));
  }

 private:
  // For each RoI, the number of the feature map that it samples, or -1 if it names no image.
  Wire onnx_levels(const Translation& t, const Wire& images, const Wire& boxes) const {
    const Wire sides = op("Relu", {slice(boxes, 1, 2, 4) - slice(boxes, 1, 0, 2)});
    const Wire size = op("Sqrt", {pick(sides, 1, 0) * pick(sides, 1, 1)});
    const float unit = 16 * rule_.scale / rule_.canonical_size;
    const Wire doublings = op("Log", {size * unit}) * (1 / std::log(2.F)) + 1e-6F;
    const Wire level = op("Floor", {clip(doublings, 0, static_cast<float>(levels_ - 1))});
    const Wire batch = cast(size_of(t.bottom(), 0), deploy::Type::kFloat);
    return where(op("And", {at_least(images, 0), op("Less", {images, batch})}), level, -1);
  }

  PyramidLevel level_of(const Context& c, int level) const {
    return {level,
            {c.inputs[level].shape, c.layout},
            {c.outputs[0].shape, c.layout},
            c.inputs[levels_].count() / RoiRow::kValues,
            items_in<RoiWindow>(c.saved[0])};
  }

  int levels_;
  AlignRule rule_{};
  bool pads_ = false;
};

constexpr int kMostLevels = 16;

const RegisterLayer<RoiAlign> kRoiAlign(
    {.name = "ROIAlign",
     .summary = "Samples each RoI, of the last bottom, bilinearly from the feature map that suits "
                "its size.",
     .inputs = {2, kMostLevels + 1},
     .options = {"roi_align_param"},
     .schema = R"(
  optional uint32 pooled_h = 1 [default = 0];  // Bins down an RoI.
  optional uint32 pooled_w = 2 [default = 0];  // Bins across it.
  // The first feature map's size over the input's. Each further one has half the one before.
  optional float spatial_scale = 3 [default = 1];
  // Samples along each side of a bin. With 0 or less, one for each pixel that the bin spans.
  optional int32 sampling_ratio = 7001 [default = 0];
  // Puts a pixel's value at its centre, half a pixel on from its corner.
  optional bool aligned = 7002 [default = false];
  // With several maps, RoIs from this size up to twice it take the map of scale 1/16.
  optional float canonical_size = 7003 [default = 224];
  // Adds rows of zeros up to one of a few counts, so that later convolutions need few plans.
  optional bool pad_rois = 7004 [default = false];)",
     .cases = [](Cases& c) {
       const std::string bins = "pooled_h: 2 pooled_w: 3 ";
       const Draw map = normal({4, 3, 6, 5});
       c.add("adaptive", bins + "spatial_scale: 2.1", {map, some_rois()});
       c.add("aligned", bins + "spatial_scale: 1.3 aligned: true sampling_ratio: 2",
             {map, some_rois()});
       c.add("pyramid", bins + "spatial_scale: 2 canonical_size: 30 pad_rois: true",
             {map, normal({4, 3, 3, 2}), some_rois()});
     }});

}  // namespace
}  // namespace lungo
