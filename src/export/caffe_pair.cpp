#include "export/caffe_pair.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "export/caffe_layer.hpp"
#include "export/folding.hpp"
#include "export/unique_names.hpp"
#include "format/prototxt.hpp"
#include "layer/registry.hpp"

namespace lungo::deploy {
namespace {

using prototxt::make_field;

constexpr const char* kConvolution = "convolution_param";

// Caffe 1.0 always rounds up.
Shape pooled_by_caffe(const DeployedLayer& layer) {
  auto message = std::make_shared<prototxt::Message>(layer.params.message());
  prototxt::Field options = message->take("pooling_param").at(0);
  options.message = std::make_shared<prototxt::Message>(*options.message);
  for (const char* field : {"round_mode", "ceil_mode"}) options.message->take(field);
  message->fields.push_back(options);
  Declaration declared{.inputs = layer.node.declaration.inputs};
  layer_registry().at("Pooling").create({Params(message), Phase::kTest, 1, 1})->declare(declared);
  return declared.outputs[0].shape;
}

class Rewriter {
 public:
  Rewriter(const DeployedNet& net, Backend& cpu) : net_(net), cpu_(cpu) {
    std::set<std::string> given;
    for (const Value& value : net.graph.values) given.insert(value.name);
    for (const Node& node : net.graph.nodes) given.insert(node.name);
    for (const std::string& name : given) names_.take(name);
    name_blobs();
  }

  CaffePair rewrite() {
    for (const ValueId id : net_.inputs) add_input(id);
    for (const DeployedLayer& layer : net_.layers) add(layer);

    auto file = std::make_shared<prototxt::Message>();
    file->fields.push_back(make_field("name", prototxt::Kind::kString, net_.graph.name, {}));
    pair_.weights.net_name = net_.graph.name;
    pair_.weights.saved_by = kSavedByExport;
    for (CaffeLayer& layer : layers_) {
      file->fields.push_back(make_field("layer", layer.message()));
      pair_.weights.layers.push_back(std::move(layer.stored));
    }
    pair_.prototxt = to_prototxt(Params(file));
    return std::move(pair_);
  }

 private:
  // Lungo lets any layer reuse its bottom's name. Where Caffe does not, the bottom gets another.
  void name_blobs() {
    for (const Value& value : net_.graph.values) blobs_.push_back(value.name);
    for (auto layer = net_.layers.rbegin(); layer != net_.layers.rend(); ++layer) {
      const Node& node = layer->node;
      for (const ValueId top : node.outputs) {
        for (const ValueId bottom : node.inputs) {
          if (net_.name(top) != net_.name(bottom) || std::ranges::count(net_.inputs, bottom) > 0)
            continue;
          blobs_[bottom] = caffe_runs_in_place(node.type) && bottom == node.inputs[0]
                               ? blobs_[top]
                               : names_.take(net_.name(bottom));
        }
      }
    }
  }

  void add_input(ValueId id) {
    CaffeLayer input{{.name = blobs_[id], .type = "Input", .tops = {blobs_[id]}}};
    prototxt::Message& shape = input.options.ensure("input_param", {}).ensure("shape", {});
    for (const Index size : net_.shape(id))
      shape.fields.push_back(make_field("dim", prototxt::Kind::kNumber, std::to_string(size), {}));
    layers_.push_back(std::move(input));
  }

  void add(const DeployedLayer& from) {
    const Node& node = from.node;
    if (node.type == kQuantizedType) {
      throw Error(blame_layer(Error("it is quantised, and Caffe has no int8",
                                    "export it as ONNX, or export the model that it was made from"),
                              node.name, node.where));
    }
    CaffeLayer& layer = layers_.emplace_back(CaffeLayer{from.stored});
    for (const ValueId id : node.inputs) layer.stored.bottoms.push_back(blobs_[id]);
    for (const ValueId id : node.outputs) {
      layer.stored.tops.push_back(blobs_[id].empty() ? names_.take(node.name) : blobs_[id]);
    }
    layer.take_options_of(from.params);

    if (node.type == "Pooling") return crop_what_was_rounded_up(from);
    if (node.type == "ConvolutionDepthwise" || node.type == "DepthwiseConvolution")
      spell_out_groups(from, layer);
    if (node.type == "Upsample" && node.inputs.size() == 1) repeat_by_deconvolution(from, layer);
    if (node.type == "BN" || (node.type == "BatchNorm" && node.weights.size() > 3))
      normalize_by_scale(from, layer);
    if (node.type == "Dropout") scale_for_dropout(from, layer);
    if (layer.stored.blobs.size() > node.weights.size() && layer.stored.blobs.size() == 2) {
      layer.set(node.type == "InnerProduct" ? "inner_product_param" : kConvolution, "bias_term",
                "true");
    }
    const bool has_own_scale = layer.stored.type == "BatchNorm" && node.weights.size() > 3;
    if (has_own_scale) layer.set("batch_norm_param", "scale_bias", "true");
    if (has_own_scale || !is_in_caffe(layer.stored.type)) pair_.lacking.push_back(node);
  }

  // Crop takes its size from a blob. A small pooling makes one, and every toolchain has that layer.
  void crop_what_was_rounded_up(const DeployedLayer& from) {
    const Shape& wanted = net_.shape(from.node.outputs[0]);
    const Shape made = pooled_by_caffe(from);
    if (made == wanted) return;
    const std::vector<std::string> tops = layers_.back().stored.tops;
    for (std::string& top : layers_.back().stored.tops) top = names_.take(top + "/rounded_up");
    const std::vector<std::string> larger = layers_.back().stored.tops;

    const std::string size = names_.take(from.node.name + "/size");
    layers_.push_back({{size, "Pooling", {}, {larger[0]}, {size}}});
    layers_.back()
        .set("pooling_param", "kernel_h", made[2] - wanted[2] + 1)
        .set("pooling_param", "kernel_w", made[3] - wanted[3] + 1);
    for (std::size_t i = 0; i < tops.size(); ++i) {
      const std::string name = names_.take(from.node.name + "/crop");
      layers_.push_back({{name, "Crop", {}, {larger[i], size}, {tops[i]}}});
      layers_.back().set("crop_param", "axis", 2).set("crop_param", "offset", Index{0});
    }
  }

  void spell_out_groups(const DeployedLayer& from, CaffeLayer& layer) const {
    const Shape& filters = from.stored.blobs[0].shape;
    const Shape& input = net_.shape(from.node.inputs[0]);
    const Index channels = input[Axis(from.params.child(kConvolution)).of(input)];
    layer.stored.type = "Convolution";
    layer.set(kConvolution, "num_output", filters[0])
        .set(kConvolution, "group", channels / filters[1]);
  }

  void repeat_by_deconvolution(const DeployedLayer& from, CaffeLayer& layer) const {
    const Shape& input = net_.shape(from.node.inputs[0]);
    const Shape& output = net_.shape(from.node.outputs[0]);
    const Shape filters{input[1], 1, output[2] / input[2], output[3] / input[3]};
    layer.stored.type = "Deconvolution";
    layer.stored.blobs = {{filters, std::vector<float>(filters.count(), 1)}};
    layer.options = {};
    layer.set(kConvolution, "num_output", input[1])
        .set(kConvolution, "group", input[1])
        .set(kConvolution, "bias_term", "false");
    for (const std::string field : {"kernel", "stride"})
      layer.set(kConvolution, field + "_h", filters[2]).set(kConvolution, field + "_w", filters[3]);
  }

  void normalize_by_scale(const DeployedLayer& from, CaffeLayer& layer) const {
    const std::optional<ChannelLine> line = line_of(from, cpu_);
    if (!line) return;
    const Shape shape{std::ssize(line->scale)};
    layer.stored.type = "Scale";
    layer.stored.blobs = {{shape, line->scale}, {shape, line->shift}};
    layer.options = {};
    layer.set("scale_param", "bias_term", "true");
  }

  static void scale_for_dropout(const DeployedLayer& from, CaffeLayer& layer) {
    const Params options = from.params.child("dropout_param");
    if (options.get<bool>("scale_train")) return;
    layer.stored.type = "Power";
    layer.options = {};
    layer.set("power_param", "scale", fmt::format("{}", 1 - options.get<float>("dropout_ratio")));
  }

  const DeployedNet& net_;
  Backend& cpu_;
  UniqueNames names_;
  std::vector<std::string> blobs_;  // By ValueId.
  std::vector<CaffeLayer> layers_;
  CaffePair pair_;
};

}  // namespace

CaffePair to_caffe(const DeployedNet& net, Backend& cpu) {
  return Rewriter(net, cpu).rewrite();
}

}  // namespace lungo::deploy
