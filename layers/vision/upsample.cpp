// Two forks have a layer of this name. The YOLO forks' has one bottom, and SegNet's has two.
#include <fmt/core.h>

#include "device/pooling.hpp"
#include "layers/vision/images.hpp"

namespace lungo {
namespace {

struct Sides {
  Images in;
  Images out;
};

template <typename T>
struct Repeat {
  LUNGO_KERNEL void operator()(ValueIndex i, const Place& at) const {
    y[i] = x[in.index(at, at.row / down, at.column / across)];
  }

  Images in;
  Index down;
  Index across;
  TensorView<const T> x;
  TensorView<T> y;
};

// With the usual scale known to the compiler, the loop around it is vectorised.
template <typename T, bool Doubles>
struct SumRepeats {
  LUNGO_KERNEL void operator()(ValueIndex i, const Place& at) const {
    float sum = 0;
    for (Index row = 0; row < (Doubles ? 2 : down); ++row) {
      for (Index column = 0; column < (Doubles ? 2 : across); ++column)
        sum += dy[out.index(at, at.row * down + row, at.column * across + column)];
    }
    dx[i] = sum;
  }

  Images out;
  Index down;
  Index across;
  TensorView<const T> dy;
  TensorView<T> dx;
};

// The pixel that a value of the mask names, or -1.
constexpr Index target_of(float place, const Images& out) {
  return place > -1 && place < static_cast<float>(out.pixels()) ? static_cast<Index>(place) : -1;
}

// Where several inputs name one pixel, the last wins. So one item goes through a whole plane.
LUNGO_KERNEL void invert_mask(Index plane, const Sides& sides, const float* mask, Choice* sources) {
  const Index image = plane / sides.in.channels;
  const Index channel = plane % sides.in.channels;
  for (Index pixel = 0; pixel < sides.out.pixels(); ++pixel) {
    sources[sides.out.index(image, channel, pixel)] = -1;
  }
  for (Index pixel = 0; pixel < sides.in.pixels(); ++pixel) {
    const Index target = target_of(mask[sides.in.index(image, channel, pixel)], sides.out);
    if (target >= 0) sources[sides.out.index(image, channel, target)] = static_cast<Choice>(pixel);
  }
}

struct Unpool {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    y[i] = sources[i] < 0 ? 0 : x[in.index(at.image, at.channel, sources[i])];
  }

  Images in;
  const Choice* sources;
  const float* x;
  float* y;
};

struct UnpoolBackward {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    const Index target = target_of(mask[i], sides.out);
    const Index from = sides.out.index(at.image, at.channel, target);
    dx[i] = target >= 0 && sources[from] == at.row * sides.in.width + at.column ? dy[from] : 0;
  }

  Sides sides;
  const float* mask;
  const Choice* sources;
  const float* dy;
  float* dx;
};

class Upsample : public Layer {
 public:
  explicit Upsample(const LayerSpec& spec)
      : params_(spec.params.child("upsample_param")), has_mask_(spec.inputs == 2) {
    for (const char* field : {"pad_out_h", "pad_out_w", "upsample_h", "upsample_w"}) {
      if (has_mask_ || !params_.has(field)) continue;
      throw Error(params_.where(field), fmt::format("`{}` needs a mask as second bottom", field),
                  "add the second top of a MAX pooling, or give only `scale`");
    }
    const Index scale = params_.has("scale") || !has_mask_ ? params_.get<Index>("scale") : 2;
    scale_ = pair_of("scale").value_or(Shape{scale, scale});
    size_ = pair_of("upsample");
    if (scale_.count() == 0 || (size_ && size_->count() == 0)) {
      throw Error(params_.where(), "its scale or its size is 0", "make it 1 or more");
    }
    if (params_.has("scale") && params_.has("scale_h")) {
      throw Error(params_.where("scale_h"), "it has `scale` as well as `scale_h`", "remove one");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& x = d.inputs[0];
    require_images(x);
    d.require_equal_inputs();
    const Shape plane =
        size_ ? *size_ : Shape{length(x, 0, "pad_out_h"), length(x, 1, "pad_out_w")};
    d.output(x.slice(0, 2).append(plane));
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
    if (!has_mask_) {
      d.types = Declaration::Types::kAlike;
      d.takes_gaps = true;
      return;
    }
    if (x.count(2) > INT32_MAX)
      throw Error("its bottom has over 2^31 pixels", "use smaller images");
    d.labels = {.input = 1, .classes = plane.count(), .ignored = -1};
    d.inputs_without_gradient = {1};
  }

  void reserve(Reservation& r) const override {
    if (has_mask_) r.saved = {r.outputs[0].count()};
    r.backward_reads(has_mask_ ? std::vector{1} : std::vector<int>{});
  }

  void forward(const Context& c) const override {
    const Sides sides = sides_of(c);
    const float* x = c.inputs[0].data;
    float* y = c.outputs[0].data;
    if (!has_mask_) {
      return with_views(c.tuning.type, [&]<typename T>(ViewAs<T> as) {
        for_each_place(c.device, sides.out,
                       Repeat<T>{sides.in, scale_[0], scale_[1], as(ConstValues(c.inputs[0])),
                                 as(c.outputs[0])});
      });
    }
    parallel_for<invert_mask>(c.device, Tasks{sides.in.images * sides.in.channels}, sides,
                              c.inputs[1].data, sources(c));
    for_each_place(c.device, sides.out, Unpool{sides.in, sources(c), x, y});
  }

  void backward(const Context& c) const override {
    const Sides sides = sides_of(c);
    const float* dy = c.output_gradients[0].data;
    float* dx = c.input_gradients[0].data;
    if (!has_mask_) {
      return with_views(c.tuning.type, [&]<typename T>(ViewAs<T> as) {
        const auto sum = [&]<bool Doubles>(std::bool_constant<Doubles> /*is_usual*/) {
          for_each_place(c.device, sides.in,
                         SumRepeats<T, Doubles>{sides.out, scale_[0], scale_[1],
                                                as(ConstValues(c.output_gradients[0])),
                                                as(c.input_gradients[0])});
        };
        scale_ == Shape{2, 2} ? sum(std::true_type()) : sum(std::false_type());
      });
    }
    for_each_place(c.device, sides.in, UnpoolBackward{sides, c.inputs[1].data, sources(c), dy, dx});
  }

  void to_onnx(const Translation& t) const {
    if (has_mask_) t.refuse("undoing a pooling by its mask has no translation");
    const auto factor = [&](int axis) {
      return static_cast<float>(t.top_size(axis)) / static_cast<float>(t.bottom_size(axis));
    };
    t.give(op("Resize", {t.bottom(), {}, t.builder().floats({1, 1, factor(2), factor(3)})},
              {{"mode", "nearest"},
               {"coordinate_transformation_mode", "asymmetric"},
               {"nearest_mode", "floor"}}));
  }

 private:
  std::optional<Shape> pair_of(const std::string& prefix) const {
    const std::string height = prefix + "_h";
    const std::string width = prefix + "_w";
    if (params_.has(height) != params_.has(width)) {
      throw Error(params_.where(params_.has(height) ? height : width),
                  fmt::format("it has only one of `{}` and `{}`", height, width), "give both");
    }
    if (!params_.has(height)) return std::nullopt;
    return Shape{params_.get<Index>(height), params_.get<Index>(width)};
  }

  // `odd` says that the pooling's bottom had an odd length.
  Index length(const Shape& x, int axis, const char* odd) const {
    return Shape{x[2 + axis], scale_[axis]}.count() - (params_.get<bool>(odd) ? 1 : 0);
  }

  static Sides sides_of(const Context& c) {
    return {{c.inputs[0].shape, c.layout}, {c.outputs[0].shape, c.layout}};
  }
  static Choice* sources(const Context& c) { return reinterpret_cast<Choice*>(c.saved[0].data); }

  Params params_;
  bool has_mask_;
  Shape scale_;
  std::optional<Shape> size_;
};

const RegisterLayer<Upsample> kUpsample(
    {.name = "Upsample",
     .summary =
         "Repeats each pixel `scale` times each way or, given a MAX pooling's mask as second "
         "bottom, puts it back where it came from.",
     .inputs = {1, 2},
     .options = {"upsample_param"},
     .schema = R"(
  optional uint32 scale = 1 [default = 1];  // The factor. With a mask, 2 by default.
  optional uint32 scale_h = 2;  // Down, in place of `scale`.
  optional uint32 scale_w = 3;  // Across, in place of `scale`.
  optional bool pad_out_h = 4 [default = false];  // With a mask: one row fewer.
  optional bool pad_out_w = 5 [default = false];  // With a mask: one column fewer.
  optional uint32 upsample_h = 6;  // With a mask: the top's height.
  optional uint32 upsample_w = 7;  // With a mask: the top's width.)",
     .cases = [](Cases& c) {
       const Draw image = normal({2, 3, 4, 5});
       c.add("nearest", "scale: 3", {image});
       c.add("height_and_width", "scale_h: 1 scale_w: 2", {image});
       c.add("mask", "", {image, labels(image.shape, 80)});
       c.add("mask_odd", "scale: 2 pad_out_h: true", {image, labels(image.shape, 70)});
       c.add("mask_size", "upsample_h: 5 upsample_w: 6", {image, labels(image.shape, 30)});
     }});

}  // namespace
}  // namespace lungo
