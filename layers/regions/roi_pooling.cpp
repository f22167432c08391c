// Pooling over bins of whole pixels: Fast R-CNN's (Girshick, 2015) and R-FCN's (Dai et al., 2016).
#include <fmt/core.h>

#include <cmath>

#include "device/elementwise.hpp"
#include "layers/regions/rois.hpp"
#include "layers/vision/images.hpp"

namespace lungo {
namespace {

struct PixelRange {
  Index first;
  Index end;
};

struct PixelBin {
  constexpr Index area() const { return (rows.end - rows.first) * (columns.end - columns.first); }

  PixelRange rows;
  PixelRange columns;
};

// An RoI's last corner is a pixel that belongs to it.
struct RoiBins {
  LUNGO_KERNEL PixelRange range(float from, float to, Index bin, Index bins, Index pixels) const {
    const float start = by_position ? std::round(from) * scale : std::round(from * scale);
    const float length = by_position ? std::max((std::round(to) + 1) * scale - start, 0.1F)
                                     : std::max(std::round(to * scale) - start + 1, 1.0F);
    const float size = length / static_cast<float>(bins);
    const float near = static_cast<float>(bin) * size;
    const float far = static_cast<float>(bin + 1) * size;
    const Index first =
        whole_within(by_position ? std::floor(near + start) : std::floor(near) + start, pixels);
    const Index end =
        whole_within(by_position ? std::ceil(far + start) : std::ceil(far) + start, pixels);
    return {first, std::max(first, end)};
  }

  // Of the top's value at that place.
  LUNGO_KERNEL PixelBin bin(const Place& at) const {
    const RoiRow& roi = rois[at.image];
    if (!roi.is_among(map.images)) return {};
    return {range(roi.box.ymin, roi.box.ymax, at.row, out.height, map.height),
            range(roi.box.xmin, roi.box.xmax, at.column, out.width, map.width)};
  }

  // The plane that it is pooled from.
  constexpr Place source(const Place& at) const {
    const Index own = (at.channel * out.height + at.row) * out.width + at.column;
    return {whole_within(rois[at.image].image, map.images), by_position ? own : at.channel};
  }

  bool by_position;
  float scale;
  Images map;
  Images out;
  const RoiRow* rois;
};

// The index of the first largest value of a bin, or -1 if it is empty.
LUNGO_KERNEL Index largest_in(const RoiBins& bins, const Place& at, const float* x) {
  const PixelBin bin = bins.bin(at);
  const Place plane = bins.source(at);
  Index best = -1;
  for (Index row = bin.rows.first; row < bin.rows.end; ++row) {
    for (Index column = bin.columns.first; column < bin.columns.end; ++column) {
      const Index i = bins.map.index(plane, row, column);
      if (best < 0 || beats(x[i], x[best])) best = i;
    }
  }
  return best;
}

struct PoolBin {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    if (!bins.by_position) {
      const Index best = largest_in(bins, at, x);
      y[i] = best < 0 ? 0 : x[best];
      return;
    }
    const PixelBin bin = bins.bin(at);
    const Place plane = bins.source(at);
    float sum = 0;
    for (Index row = bin.rows.first; row < bin.rows.end; ++row) {
      for (Index column = bin.columns.first; column < bin.columns.end; ++column)
        sum += x[bins.map.index(plane, row, column)];
    }
    y[i] = sum / static_cast<float>(std::max<Index>(bin.area(), 1));
  }

  RoiBins bins;
  const float* x;
  float* y;
};

// In these two, one item owns a channel of the map, and goes through the RoIs in order.
LUNGO_KERNEL void return_to_largest(Index channel, const RoiBins& bins, const float* x,
                                    const float* dy, float* dx) {
  for (Index roi = 0; roi < bins.out.images; ++roi) {
    for (Index pixel = 0; pixel < bins.out.pixels(); ++pixel) {
      const Index best =
          largest_in(bins, {roi, channel, pixel / bins.out.width, pixel % bins.out.width}, x);
      if (best >= 0) dx[best] += dy[bins.out.index(roi, channel, pixel)];
    }
  }
}

LUNGO_KERNEL void spread_over_bins(Index channel, const RoiBins& bins, const float* dy, float* dx) {
  const Index pixel = channel % bins.out.pixels();
  for (Index roi = 0; roi < bins.out.images; ++roi) {
    const Place at{roi, channel / bins.out.pixels(), pixel / bins.out.width,
                   pixel % bins.out.width};
    const PixelBin bin = bins.bin(at);
    if (bin.area() == 0) continue;
    const float share = dy[bins.out.index(at, at.row, at.column)] / static_cast<float>(bin.area());
    for (Index row = bin.rows.first; row < bin.rows.end; ++row) {
      for (Index column = bin.columns.first; column < bin.columns.end; ++column)
        dx[bins.map.index(bins.source(at), row, column)] += share;
    }
  }
}

class BinPooling : public Layer {
 public:
  void declare(Declaration& d) const override {
    const Index channels = images_at(d, 0)[1];
    if (by_position() && channels != Shape{output_dim_}.append(plane_).count()) {
      throw Error(fmt::format("its bottom has {} channels, and needs {} for each of {} bins",
                              channels, output_dim_, plane_.str()),
                  "check `output_dim` and `group_size`, and `num_output` in the layer before");
    }
    const Index rois = row_count(d, 1, RoiRow::kValues, "RoIs");
    d.output(Shape{rois, by_position() ? output_dim_ : channels}.append(plane_));
    d.layouts = Layouts::kAny;
    d.inputs_without_gradient = {1};
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_reads(by_position() ? std::vector{1} : std::vector{0, 1});
  }

  void forward(const Context& c) const override {
    const RoiBins bins = bins_of(c);
    for_each_place(c.device, bins.out, PoolBin{bins, c.inputs[0].data, c.outputs[0].data});
  }

  void backward(const Context& c) const override {
    const RoiBins bins = bins_of(c);
    const float* dy = c.output_gradients[0].data;
    const Tensor& dx = c.input_gradients[0];
    const Tasks channels{bins.map.channels};
    c.device.zero(dx.data, dx.count());
    if (by_position()) return parallel_for<spread_over_bins>(c.device, channels, bins, dy, dx.data);
    parallel_for<return_to_largest>(c.device, channels, bins, c.inputs[0].data, dy, dx.data);
  }

 protected:
  BinPooling(const Params& params, const char* height, const char* width, Index output_dim)
      : plane_{positive_count(params, height), positive_count(params, width)},
        scale_(positive_number(params, "spatial_scale")),
        output_dim_(output_dim) {}

 private:
  bool by_position() const { return output_dim_ > 0; }

  RoiBins bins_of(const Context& c) const {
    return {by_position(),
            scale_,
            {c.inputs[0].shape, c.layout},
            {c.outputs[0].shape, c.layout},
            items_in<RoiRow>(c.inputs[1])};
  }

  Shape plane_;
  float scale_;
  Index output_dim_;
};

class RoiPooling : public BinPooling {
 public:
  explicit RoiPooling(const LayerSpec& spec)
      : BinPooling(spec.params.child("roi_pooling_param"), "pooled_h", "pooled_w", 0) {}
};

class PsRoiPooling : public BinPooling {
 public:
  explicit PsRoiPooling(const LayerSpec& spec)
      : BinPooling(spec.params.child("psroi_pooling_param"), "group_size", "group_size",
                   positive_count(spec.params.child("psroi_pooling_param"), "output_dim")) {}
};

const RegisterLayer<RoiPooling> kRoiPooling(
    {.name = "ROIPooling",
     .summary = "The largest value in each bin of each RoI, as in Fast R-CNN.",
     .inputs = {2},
     .options = {"roi_pooling_param"},
     .schema = R"(
  optional uint32 pooled_h = 1 [default = 0];  // Bins down an RoI.
  optional uint32 pooled_w = 2 [default = 0];  // Bins across it.
  optional float spatial_scale = 3 [default = 1];  // The map's size over the input's.)",
     .cases = [](Cases& c) {
       c.add("plain", "pooled_h: 2 pooled_w: 3 spatial_scale: 1.7",
             {separated({4, 3, 6, 5}), some_rois()});
     }});

const RegisterLayer<PsRoiPooling> kPsRoiPooling(
    {.name = "PSROIPooling",
     .summary = "The mean of each bin of each RoI, from channels of the bin's own, as in R-FCN.",
     .inputs = {2},
     .options = {"psroi_pooling_param"},
     .schema = R"(
  optional float spatial_scale = 1 [default = 1];  // The map's size over the input's.
  optional int32 output_dim = 2;  // The top's channels.
  optional int32 group_size = 3;  // Bins along each side of an RoI.)",
     .cases = [](Cases& c) {
       c.add("plain", "spatial_scale: 1.5 output_dim: 2 group_size: 2",
             {normal({4, 8, 6, 5}), some_rois()});
     }});

}  // namespace
}  // namespace lungo
