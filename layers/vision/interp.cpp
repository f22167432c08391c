#include <fmt/core.h>

#include "layers/vision/images.hpp"

namespace lungo {
namespace {

// One axis, whose first and last pixels stay in place. Output o lies at input o * rise / run, and
// whole numbers keep the two directions in exact agreement.
struct Stretch {
  Stretch(Index first_input, Index input_count, Index output_count)
      : first(first_input),
        inputs(input_count),
        outputs(output_count),
        rise(outputs > 1 ? inputs - 1 : 0),
        run(std::max<Index>(outputs - 1, 1)) {}

  constexpr Index before(Index output) const { return first + output * rise / run; }
  constexpr Index after(Index output) const {
    return std::min(before(output) + 1, first + inputs - 1);
  }
  constexpr float fraction(Index output) const {
    return static_cast<float>(output * rise % run) / static_cast<float>(run);
  }
  constexpr float share(Index output, Index input) const {
    return (before(output) == input ? 1 - fraction(output) : 0) +
           (after(output) == input ? fraction(output) : 0);
  }
  // A range that holds every output in which the input has a share.
  constexpr Index first_reader(Index input) const {
    return rise == 0 ? 0 : std::max<Index>((input - first - 1) * run / rise, 0);
  }
  constexpr Index last_reader(Index input) const {
    return rise == 0 ? outputs - 1 : std::min((input - first + 1) * run / rise, outputs - 1);
  }

  Index first;
  Index inputs;
  Index outputs;
  Index rise;
  Index run;
};

struct Resizing {
  Images in;
  Images out;
  Stretch rows;
  Stretch columns;
};

struct Blend {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    const float down = resizing.rows.fraction(at.row);
    y[i] = (1 - down) * along(at, resizing.rows.before(at.row)) +
           down * along(at, resizing.rows.after(at.row));
  }

  LUNGO_KERNEL float along(const Place& at, Index row) const {
    const float across = resizing.columns.fraction(at.column);
    return (1 - across) * x[resizing.in.index(at, row, resizing.columns.before(at.column))] +
           across * x[resizing.in.index(at, row, resizing.columns.after(at.column))];
  }

  Resizing resizing;
  const float* x;
  float* y;
};

struct GatherShares {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    const Stretch& rows = resizing.rows;
    const Stretch& columns = resizing.columns;
    const Index top = rows.first_reader(at.row);
    const Index bottom = rows.last_reader(at.row);
    float sum = 0;
    for (Index column = columns.first_reader(at.column); column <= columns.last_reader(at.column);
         ++column) {
      float part = 0;
      for (Index row = top; row <= bottom; ++row) {
        part += rows.share(row, at.row) * dy[resizing.out.index(at, row, column)];
      }
      sum += columns.share(column, at.column) * part;
    }
    dx[i] = sum;
  }

  Resizing resizing;
  const float* dy;
  float* dx;
};

class Interp : public Layer {
 public:
  explicit Interp(const LayerSpec& spec)
      : params_(spec.params.child("interp_param")),
        cut_first_(-params_.get<Index>("pad_beg")),
        cut_last_(-params_.get<Index>("pad_end")),
        by_factors_(params_.has("zoom_factor") || params_.has("shrink_factor")) {
    if (cut_first_ < 0 || cut_last_ < 0) {
      throw Error(params_.where(cut_first_ < 0 ? "pad_beg" : "pad_end"), "it can crop, but not pad",
                  "make `pad_beg` and `pad_end` 0 or less");
    }
    const bool by_size = params_.has("height") || params_.has("width");
    if (int{by_factors_} + int{by_size} + int{spec.inputs == 2} != 1) {
      throw Error(params_.where(), "it needs exactly one way to know its size",
                  "give `height` and `width`, or `zoom_factor` or `shrink_factor`, or a second "
                  "bottom of that size");
    }
    for (const char* field : {"zoom_factor", "shrink_factor"}) require_positive(field);
    if (!by_size) return;
    for (const char* field : {"height", "width"}) require_positive(field);
  }

  void declare(Declaration& d) const override {
    for (const Shape& input : d.inputs) require_images(input);
    const Shape& x = d.inputs[0];
    if (std::min(uncut(x[2]), uncut(x[3])) < 1) {
      throw Error(params_.where("pad_beg"),
                  fmt::format("nothing is left of its {} input", x.slice(2).str()),
                  "crop less with `pad_beg` and `pad_end`, or use a larger input");
    }
    Shape plane{params_.get<Index>("height"), params_.get<Index>("width")};
    if (by_factors_) plane = {scaled(x[2]), scaled(x[3])};
    if (d.inputs.size() == 2) plane = d.inputs[1].slice(2);
    d.output(x.slice(0, 2).append(plane));
    d.inputs_without_gradient = {1};
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    const Resizing resizing = resizing_for(c);
    for_each_place(c.device, resizing.out, Blend{resizing, c.inputs[0].data, c.outputs[0].data});
  }

  void backward(const Context& c) const override {
    const Resizing resizing = resizing_for(c);
    for_each_place(c.device, resizing.in,
                   GatherShares{resizing, c.output_gradients[0].data, c.input_gradients[0].data});
  }

  void to_onnx(const Translation& t) const {
    Wire x = t.bottom();
    for (const int axis : {2, 3}) {
      if (cut_first_ + cut_last_ > 0)
        x = slice(x, axis, cut_first_, t.bottom_size(axis) - cut_last_);
    }
    const Wire sides = t.builder().ints({t.top_size(2), t.top_size(3)});
    t.give(op("Resize", {x, {}, {}, concat({op("Shape", {x}, {{"end", 2}}), sides}, 0)},
              {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}));
  }

 private:
  void require_positive(const char* field) const {
    if (params_.get<Index>(field) >= 1) return;
    throw Error(params_.where(field), fmt::format("it needs a `{}` of 1 or more", field),
                "set one");
  }

  Index uncut(Index length) const { return length - cut_first_ - cut_last_; }

  // The factors apply to the gaps between pixels.
  Index scaled(Index length) const {
    const Index gaps = (uncut(length) - 1) / params_.get<Index>("shrink_factor");
    return Shape{gaps, params_.get<Index>("zoom_factor")}.count() + 1;
  }

  Resizing resizing_for(const Context& c) const {
    const Images in(c.inputs[0].shape, c.layout);
    const Images out(c.outputs[0].shape, c.layout);
    return {in,
            out,
            {cut_first_, uncut(in.height), out.height},
            {cut_first_, uncut(in.width), out.width}};
  }

  Params params_;
  Index cut_first_;
  Index cut_last_;
  bool by_factors_;
};

const RegisterLayer<Interp> kInterp(
    {.name = "Interp",
     .summary = "Resizes bilinearly with the corners aligned, as in DeepLab and PSPNet.",
     .inputs = {1, 2},
     .options = {"interp_param"},
     .schema = R"(
  optional int32 height = 1 [default = 0];  // The top's.
  optional int32 width = 2 [default = 0];  // The top's.
  optional int32 zoom_factor = 3 [default = 1];  // Multiplies the gaps between pixels.
  optional int32 shrink_factor = 4 [default = 1];  // Divides them, before any zoom.
  optional int32 pad_beg = 5 [default = 0];  // 0 or less: crops the top and the left first.
  optional int32 pad_end = 6 [default = 0];  // The same for the bottom and the right.)",
     .cases = [](Cases& c) {
       const Draw image = normal({2, 3, 4, 5});
       c.add("size", "height: 9 width: 3", {image});
       c.add("zoom", "zoom_factor: 3", {image});
       c.add("shrink", "shrink_factor: 3", {normal({2, 3, 8, 7})});
       c.add("cropped", "shrink_factor: 2 zoom_factor: 3 pad_beg: -1 pad_end: -2",
             {normal({1, 3, 8, 9})});
       c.add("from_one_pixel", "height: 3 width: 2", {normal({2, 5, 1, 1})});
       c.add("to_one_row", "", {image, normal({1, 2, 1, 7})});
     }});

}  // namespace
}  // namespace lungo
