// The layers that slide a window over images, or enlarge them.
#include <algorithm>

#include "export/onnx/translation.hpp"
#include "layers/vision/window_options.hpp"

namespace lungo::deploy {
namespace {

void convolution(const Translation& t) {
  using Filters = ConvolutionOptions::Filters;
  const std::string& type = t.layer.node.type;
  const bool reversed = type == "Deconvolution";
  const ConvolutionOptions options(
      {t.layer.params, Phase::kTest, t.bottoms(), t.tops()},
      reversed || type == "Convolution" ? Filters::kAsWritten : Filters::kDepthwise);
  if (!options.has_channels_second() || t.bottom_shape().rank() < 3)
    refuse("its channels must be the second axis, with at least one more after them");
  const Convolution problem = reversed ? options.convolution_onto(t.bottom_shape())
                                       : options.convolution_of(t.bottom_shape());
  std::vector<Wire> inputs = {{}, t.weight(0)};
  if (t.weights() > 1) inputs.push_back(t.weight(1));
  for (int i = 0; i < t.bottoms(); ++i) {
    inputs[0] = t.bottom(i);
    t.give(op(reversed ? "ConvTranspose" : "Conv", inputs,
              {{"kernel_shape", problem.kernel.dims()},
               {"strides", problem.stride.dims()},
               {"pads", problem.pad.append(problem.pad).dims()},
               {"dilations", problem.dilation.dims()},
               {"group", problem.groups}}),
           i);
  }
}

// Caffe's mean counts the padding that was asked for, and not what a last window reaches beyond it.
Wire with_last_windows_corrected(const Translation& t, Wire y, const Shape& kernel,
                                 const Ints& pads) {
  for (const int axis : {0, 1}) {
    const Index beyond = pads[2 + axis] - pads[axis];
    if (beyond <= 0) continue;
    std::vector<float> factors(t.top_size(2 + axis), 1);
    factors.back() = static_cast<float>(kernel[axis]) / static_cast<float>(kernel[axis] - beyond);
    y = y * t.builder().floats(Shape{1, 1}.with(axis, std::ssize(factors)), factors);
  }
  return y;
}

// Runtimes disagree about `ceil_mode`, so rounding up is written as more padding at the far end.
void pooling(const Translation& t) {
  const Params options = t.options("pooling_param");
  const auto method = options.get<std::string>("pool");
  if (method == "STOCHASTIC") refuse("ONNX has no stochastic pooling");
  if (t.tops() > 1) refuse("its second top has no translation");
  const std::string type = method == "MAX" ? "MaxPool" : "AveragePool";
  if (options.get<bool>("global_pooling")) return t.give(op("Global" + type, {t.bottom()}));

  const Shape kernel = per_axis(options, "kernel_size", "kernel", 2, 1, std::nullopt);
  const Shape stride = per_axis(options, "stride", "stride", 2, 1, 1);
  Ints pads = per_axis(options, "pad", "pad", 2, 0, 0).dims();
  const bool counts_padding = method == "AVE" && pads != Ints{0, 0};
  for (const int axis : {0, 1}) {
    const Index last_start = (t.top_size(2 + axis) - 1) * stride[axis] - pads[axis];
    const Index size = t.bottom_size(2 + axis);
    if (last_start >= size) refuse("its last window is empty, which `round_mode: FLOOR` avoids");
    const Index reach = last_start + kernel[axis] - size;
    // Equal sides, where they give the same windows, suit more runtimes.
    const bool may_be_equal = reach <= pads[axis] && pads[axis] < reach + stride[axis];
    pads.push_back(may_be_equal ? pads[axis] : std::max<Index>(reach, 0));
  }
  std::vector<Attribute> attributes = {
      {"kernel_shape", kernel.dims()}, {"strides", stride.dims()}, {"pads", pads}};
  if (counts_padding) attributes.push_back({"count_include_pad", 1});
  const Wire y = op(type, {t.bottom()}, attributes);
  t.give(counts_padding ? with_last_windows_corrected(t, y, kernel, pads) : y);
}

void upsample(const Translation& t) {
  if (t.bottoms() > 1) refuse("undoing a pooling by its mask has no translation");
  const auto factor = [&](int axis) {
    return static_cast<float>(t.top_size(axis)) / static_cast<float>(t.bottom_size(axis));
  };
  t.give(op("Resize", {t.bottom(), {}, t.builder().floats({1, 1, factor(2), factor(3)})},
            {{"mode", "nearest"},
             {"coordinate_transformation_mode", "asymmetric"},
             {"nearest_mode", "floor"}}));
}

void interp(const Translation& t) {
  const Params options = t.options("interp_param");
  const Index first = -options.get<Index>("pad_beg");
  const Index cut = -options.get<Index>("pad_end");
  Wire x = t.bottom();
  for (const int axis : {2, 3}) {
    if (first + cut > 0) x = slice(x, axis, first, t.bottom_size(axis) - cut);
  }
  const Wire sides = t.builder().ints({t.top_size(2), t.top_size(3)});
  t.give(op("Resize", {x, {}, {}, concat({op("Shape", {x}, {{"end", 2}}), sides}, 0)},
            {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}));
}

const RegisterTranslations kWindows = {{"Convolution", convolution},
                                       {"ConvolutionDepthwise", convolution},
                                       {"Deconvolution", convolution},
                                       {"DepthwiseConvolution", convolution},
                                       {"Interp", interp},
                                       {"Pooling", pooling},
                                       {"Upsample", upsample}};

}  // namespace
}  // namespace lungo::deploy
