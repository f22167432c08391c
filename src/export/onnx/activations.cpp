// The layers that work on each value alone, and Softmax.
#include <cmath>

#include "export/onnx/translation.hpp"

namespace lungo::deploy {
namespace {

Wire rectified(const Wire& x, const Params& options) {
  const auto slope = options.get<float>("negative_slope");
  return slope == 0 ? op("Relu", {x}) : op("LeakyRelu", {x}, {{"alpha", slope}});
}

Wire along_line(const Wire& x, const Params& options) {
  return x * options.get<float>("scale") + options.get<float>("shift");
}

float log_of_base(const Params& options) {
  const auto base = options.get<float>("base");
  return base == -1 ? 1 : std::log(base);
}

void relu(const Translation& t) {
  t.give(rectified(t.bottom(), t.options("relu_param")));
}

void relu6(const Translation& t) {
  const Params options = t.options("relu6_param");
  t.give(options.get<float>("negative_slope") == 0
             ? clip(t.bottom(), 0, 6)
             : op("Min", {rectified(t.bottom(), options), t.builder().scalar(6)}));
}

void prelu(const Translation& t) {
  Ints dims(t.bottom_shape().rank() - 1, 1);
  dims[0] = t.layer.stored.blobs[0].shape.count();
  t.give(op("PRelu", {t.bottom(), t.weight(0, Shape(dims))}));
}

void clip_layer(const Translation& t) {
  const Params options = t.options("clip_param");
  t.give(clip(t.bottom(), options.get<float>("min"), options.get<float>("max")));
}

void threshold(const Translation& t) {
  const auto limit = t.options("threshold_param").get<float>("threshold");
  t.give(cast(above(t.bottom(), limit), Type::kFloat));
}

void elu(const Translation& t) {
  t.give(op("Elu", {t.bottom()}, {{"alpha", t.options("elu_param").get<float>("alpha")}}));
}

void swish(const Translation& t) {
  t.give(t.bottom() * op("Sigmoid", {t.bottom() * t.options("swish_param").get<float>("beta")}));
}

void mish(const Translation& t) {
  t.give(t.bottom() * op("Tanh", {op("Softplus", {t.bottom()})}));
}

void exponential(const Translation& t) {
  const Params options = t.options("exp_param");
  t.give(op("Exp", {along_line(t.bottom(), options) * log_of_base(options)}));
}

void logarithm(const Translation& t) {
  const Params options = t.options("log_param");
  t.give(op("Log", {along_line(t.bottom(), options)}) * (1 / log_of_base(options)));
}

void power(const Translation& t) {
  const Params options = t.options("power_param");
  const auto exponent = options.get<float>("power");
  const Wire base = along_line(t.bottom(), options);
  t.give(exponent == 1 ? base : op("Pow", {base, t.builder().scalar(exponent)}));
}

void dropout(const Translation& t) {
  const Params options = t.options("dropout_param");
  const bool was_scaled = options.get<bool>("scale_train");
  t.give(t.bottom() * (was_scaled ? 1 : 1 - options.get<float>("dropout_ratio")));
}

void softmax(const Translation& t) {
  const int axis = Axis(t.options("softmax_param")).of(t.bottom_shape());
  t.give(op("Softmax", {t.bottom()}, {{"axis", axis}}));
}

const RegisterTranslations kActivations = {
    {"AbsVal", [](const Translation& t) { t.give(op("Abs", {t.bottom()})); }},
    {"BNLL", [](const Translation& t) { t.give(op("Softplus", {t.bottom()})); }},
    {"Sigmoid", [](const Translation& t) { t.give(op("Sigmoid", {t.bottom()})); }},
    {"TanH", [](const Translation& t) { t.give(op("Tanh", {t.bottom()})); }},
    {"Clip", clip_layer},
    {"Dropout", dropout},
    {"ELU", elu},
    {"Exp", exponential},
    {"Log", logarithm},
    {"Mish", mish},
    {"Power", power},
    {"PReLU", prelu},
    {"ReLU", relu},
    {"ReLU6", relu6},
    {"Softmax", softmax},
    {"Swish", swish},
    {"Threshold", threshold}};

}  // namespace
}  // namespace lungo::deploy
