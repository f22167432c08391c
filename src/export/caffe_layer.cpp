#include "export/caffe_layer.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "layer/registry.hpp"

namespace lungo::deploy {
namespace {

using prototxt::Field;
using prototxt::Kind;
using prototxt::make_field;

// The schema numbers what forks and Lungo have added to Caffe's messages from here.
constexpr int kFirstAddedField = 7001;

}  // namespace

void CaffeLayer::take_options_of(const Params& layer) {
  const auto type = layer.get<std::string>("type");
  for (const std::string& name : layer_registry().at(type).type.options) {
    const Field* given = layer.message().find(name);
    if (given == nullptr || name == "transform_param") continue;
    prototxt::Message copy = given->as_message();
    std::erase_if(copy.fields, [&](const Field& field) {
      return field.name.ends_with("filler") || field.name == "engine" ||
             field.name == "round_mode" || field.name == "save_output_param" ||
             (is_in_caffe(type) && field.number >= kFirstAddedField);
    });
    options.fields.push_back(make_field(name, std::move(copy)));
  }
}

CaffeLayer& CaffeLayer::set(const std::string& option, const std::string& field,
                            const std::string& word) {
  prototxt::Message& message = options.ensure(option, {});
  message.take(field);
  message.fields.push_back(make_field(field, Kind::kWord, word, {}));
  return *this;
}

CaffeLayer& CaffeLayer::set(const std::string& option, const std::string& field, Index number) {
  return set(option, field, std::to_string(number));
}

prototxt::Message CaffeLayer::message() const {
  prototxt::Message layer;
  const auto add = [&](const char* field, const std::vector<std::string>& texts) {
    for (const std::string& text : texts)
      layer.fields.push_back(make_field(field, Kind::kString, text, {}));
  };
  add("name", {stored.name});
  add("type", {stored.type});
  add("bottom", stored.bottoms);
  add("top", stored.tops);
  layer.fields.insert(layer.fields.end(), options.fields.begin(), options.fields.end());
  return layer;
}

bool caffe_runs_in_place(const std::string& type) {
  static const std::set<std::string> kTypes = {"BatchNorm", "Bias",    "Dropout", "ELU",
                                               "Exp",       "Power",   "PReLU",   "ReLU",
                                               "Scale",     "Sigmoid", "TanH",    "Threshold"};
  return kTypes.contains(type);
}

bool is_in_caffe(const std::string& type) {
  static const std::vector<std::string> kOthers = split_list(
      "AbsVal, Accuracy, ArgMax, BatchReindex, BNLL, Concat, ContrastiveLoss, Convolution, Crop, "
      "Deconvolution, DummyData, Eltwise, Embed, EuclideanLoss, Filter, Flatten, HingeLoss, "
      "Im2col, InfogainLoss, InnerProduct, Input, Log, LRN, LSTM, LSTMUnit, "
      "MultinomialLogisticLoss, MVN, Parameter, Pooling, Reduction, Reshape, RNN, "
      "SigmoidCrossEntropyLoss, Slice, Softmax, SoftmaxWithLoss, Split, SPP, Tile");
  return caffe_runs_in_place(type) || std::ranges::count(kOthers, type) > 0;
}

}  // namespace lungo::deploy
