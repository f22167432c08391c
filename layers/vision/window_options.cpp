#include "layers/vision/window_options.hpp"

#include <fmt/core.h>

namespace lungo {
namespace {

// The stretch of the input that a kernel spans. Shape refuses a product that is too large.
Index reach_of(const Convolution& problem, int axis) {
  return Shape{problem.dilation[axis], problem.kernel[axis] - 1}.count() + 1;
}

}  // namespace

Shape per_axis(const Params& params, const std::string& field, const std::string& prefix, int axes,
               Index least, std::optional<Index> fallback) {
  const std::string height = prefix + "_h";
  const std::string width = prefix + "_w";
  std::vector<Index> values = params.list<Index>(field);
  Location where = params.where(field);
  if (!prefix.empty() && (params.has(height) || params.has(width))) {
    where = params.where(params.has(height) ? height : width);
    if (!values.empty() || axes != 2) {
      throw Error(
          where,
          axes != 2
              ? fmt::format("`{}` and `{}` are for 2 spatial axes, not {}", height, width, axes)
              : fmt::format("it has `{}` as well as `{}` or `{}`", field, height, width),
          fmt::format("use `{}` alone", field));
    }
    if (least > 0 && params.has(height) != params.has(width)) {
      throw Error(where, fmt::format("it has only one of `{}` and `{}`", height, width),
                  "give both");
    }
    values = {params.get<Index>(height), params.get<Index>(width)};
  }
  if (values.empty() && !fallback) {
    throw Error(where, fmt::format("it has no `{}`", field),
                fmt::format("set one, such as `{}: 3`", field));
  }
  if (values.size() <= 1) values.assign(axes, values.empty() ? *fallback : Index{values[0]});
  if (std::ssize(values) != axes) {
    throw Error(
        where,
        fmt::format("it has {} values of `{}` for {} spatial axes", values.size(), field, axes),
        "give one value, or one for each axis");
  }
  for (const Index value : values) {
    if (value >= least) continue;
    throw Error(where, fmt::format("its `{}` is {}", field, value),
                fmt::format("make it {} or more", least));
  }
  return Shape(values);
}

ConvolutionOptions::ConvolutionOptions(const LayerSpec& spec, Filters filters)
    : pairs_(spec.inputs),
      params_(spec.params.child("convolution_param")),
      axis_(params_),
      filters_(filters),
      has_bias_(params_.get<bool>("bias_term")) {
  if (spec.inputs != spec.outputs) {
    throw Error("it needs as many tops as bottoms", "give one `top` for each `bottom`");
  }
}

Index ConvolutionOptions::count_of(const char* field, Index channels) const {
  const bool implied =
      filters_ == Filters::kNone || (filters_ == Filters::kDepthwise && !params_.has(field));
  return implied ? channels : params_.get<Index>(field);
}

// All but the output's size.
Convolution ConvolutionOptions::window_of(const Shape& input) const {
  const int axis = axis_.of(input);
  const int axes = input.rank() - axis - 1;
  if (input[axis] == 0) throw Error("its bottom has no channels", "check the layer that makes it");
  const Index outputs = count_of("num_output", input[axis]);
  const Index groups = count_of("group", input[axis]);
  if (outputs < 1) {
    throw Error(params_.where("num_output"), "it needs a `num_output` of 1 or more",
                "set it to the number of channels to make");
  }
  if (groups < 1 || input[axis] % groups != 0 || outputs % groups != 0) {
    const bool input_at_fault = groups < 1 || input[axis] % groups != 0;
    throw Error(
        params_.where("group"),
        fmt::format("it cannot divide {} {} into {} groups", input_at_fault ? input[axis] : outputs,
                    input_at_fault ? "channels" : "outputs", groups),
        fmt::format("choose a `group` that divides both {} and `num_output`", input[axis]));
  }
  return {.batch = input.count(0, axis),
          .in_channels = input[axis],
          .out_channels = outputs,
          .groups = groups,
          .input = input.slice(axis + 1),
          .kernel = per_axis(params_, "kernel_size", "kernel", axes, 1, std::nullopt),
          .stride = per_axis(params_, "stride", "stride", axes, 1, 1),
          .pad = per_axis(params_, "pad", "pad", axes, 0, 0),
          .dilation = per_axis(params_, "dilation", "", axes, 1, 1),
          .has_bias = has_bias_};
}

Convolution ConvolutionOptions::convolution_of(const Shape& input) const {
  Convolution problem = window_of(input);
  for (int axis = 0; axis < problem.input.rank(); ++axis) {
    const Index reach = reach_of(problem, axis);
    const bool empty = problem.input[axis] == 0;  // As an axis that depends on data can be.
    const Index padded = problem.input[axis] + 2 * problem.pad[axis];
    if (reach > padded && !empty) {
      throw Error(params_.where("kernel_size"),
                  fmt::format("its {} kernel does not fit a {} input with {} of padding",
                              problem.kernel.str(), problem.input.str(), problem.pad.str()),
                  "use a larger input, more `pad`, or a smaller kernel or `dilation`");
    }
    const Index size = empty ? 0 : (padded - reach) / problem.stride[axis] + 1;
    problem.output = problem.output.append({size});
  }
  return problem;
}

Convolution ConvolutionOptions::convolution_onto(const Shape& output) const {
  Convolution problem = window_of(output);
  std::swap(problem.in_channels, problem.out_channels);
  std::swap(problem.input, problem.output);
  problem.has_bias = false;
  for (int axis = 0; axis < problem.output.rank(); ++axis) {
    const Index steps =
        Shape{problem.stride[axis], std::max<Index>(problem.output[axis] - 1, 0)}.count();
    const Index size = steps + reach_of(problem, axis) - 2 * problem.pad[axis];
    if (size < 1 || problem.output[axis] == 0) {
      throw Error(params_.where("pad"),
                  fmt::format("with {} of padding, nothing is left of its {} input",
                              problem.pad.str(), problem.output.str()),
                  "use less `pad`, or a larger kernel or `stride`");
    }
    problem.input = problem.input.append({size});
  }
  return problem;
}

void ConvolutionOptions::declare(Declaration& d, const Convolution& problem,
                                 const Shape& plane) const {
  const Shape& input = d.inputs[0];
  const int axis = axis_.of(input);
  const Index outputs = count_of("num_output", input[axis]);
  d.weight(Shape{problem.out_channels, problem.in_channels / problem.groups}.append(problem.kernel),
           Filler(params_.child("weight_filler")));
  if (has_bias_) d.weight({outputs}, Filler(params_.child("bias_filler")));

  for (int i = 0; i < pairs_; ++i) d.output(input.slice(0, axis).append({outputs}).append(plane));
  if (axis == 1) d.filter_axis = 0;
  if (axis == 1 && input.rank() == 4) d.layouts = Layouts::kChannelsLast;
  d.flops = 2.0 * pairs_ * static_cast<double>(problem.output_values()) *
            static_cast<double>(problem.filter_size());
  d.samples_apart = axis > 0;
}

std::vector<deploy::Attribute> ConvolutionOptions::onnx_attributes(const Translation& t) const {
  if (!has_channels_second() || t.bottom_shape().rank() < 3)
    t.refuse("its channels must be the second axis, with at least one more after them");
  const Convolution window = window_of(t.bottom_shape());
  return {{"kernel_shape", window.kernel.dims()},
          {"strides", window.stride.dims()},
          {"pads", window.pad.append(window.pad).dims()},
          {"dilations", window.dilation.dims()},
          {"group", window.groups}};
}

void ConvolutionOptions::to_onnx(const Translation& t, const char* type) const {
  const std::vector<deploy::Attribute> attributes = onnx_attributes(t);
  std::vector<Wire> inputs(1);
  for (int i = 0; i < t.weights(); ++i) inputs.push_back(t.weight(i));
  for (int i = 0; i < pairs_; ++i) {
    inputs[0] = t.bottom(i);
    t.give(op(type, inputs, attributes), i);
  }
}

}  // namespace lungo
