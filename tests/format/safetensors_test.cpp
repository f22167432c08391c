#include "format/pytorch/safetensors.hpp"

#include <fmt/core.h>

#include <cmath>

#include "data/fixtures.hpp"
#include "format/batch_norm_forms.hpp"

namespace lungo::test {
namespace {

std::string safetensors(const std::string& header, const std::string& data) {
  return integer_bytes(header.size(), 4) + std::string(4, '\0') + header + data;
}

std::string one_and_two() {
  return integer_bytes(0x3F800000, 4) + integer_bytes(0x40000000, 4) +  // F32
         integer_bytes(0x3C00, 2) + integer_bytes(0x4000, 2) +          // F16
         integer_bytes(0x3F80, 2) + integer_bytes(0x4000, 2);           // BF16
}

constexpr const char* kHeader = R"({"__metadata__": {"format": "pt"},
  "module.backbone.body.conv1.weight": {"dtype": "F32", "shape": [2,1,1,1], "data_offsets": [0,8]},
  "bn1.running_mean": {"dtype": "F16", "shape": [2], "data_offsets": [8,12]},
  "bn1.running_var": {"dtype": "BF16", "shape": [2], "data_offsets": [12,16]},
  "bn1.bias": {"dtype": "F32", "shape": [1], "data_offsets": [4,8]},
  "bn1.weight": {"dtype": "F32", "shape": [1], "data_offsets": [0,4]},
  "bn1.num_batches_tracked": {"dtype": "I64", "shape": [], "data_offsets": [0,8]}})";

TEST(Safetensors, ModulesBecomeCaffesLayers) {
  const ScratchFolder scratch;
  const StoredWeights weights = read_weights(put("model", safetensors(kHeader, one_and_two())));
  std::string names;
  std::vector<std::vector<float>> blobs;
  for (const StoredLayer& layer : weights.layers) {
    names += layer.name + ":" + layer.type + " ";
    for (const StoredBlob& blob : layer.blobs) blobs.push_back(blob.values);
  }
  EXPECT_EQ(names, "bn1:BatchNorm bn1/scale:Scale conv1:Convolution ");
  EXPECT_EQ(blobs, (std::vector<std::vector<float>>{{1, 2}, {1, 2}, {1}, {1}, {2}, {1, 2}}));
  EXPECT_EQ(weights.layers[2].blobs[0].shape, (Shape{2, 1, 1, 1}));
}

using NamedTensors = std::map<std::string, std::vector<float>>;

StoredWeights parse_tensors(const NamedTensors& tensors) {
  std::string header = R"({"__metadata__": {})";
  std::string data;
  for (const auto& [name, values] : tensors) {
    header += fmt::format(R"(, "{}": {{"dtype": "F32", "shape": [{}], "data_offsets": [{}, {}]}})",
                          name, values.size(), data.size(), data.size() + 4 * values.size());
    data.append(reinterpret_cast<const char*>(values.data()), 4 * values.size());
  }
  return parse_safetensors(safetensors(header + "}", data), "m");
}

std::string layer_for(const std::string& module) {
  return parse_tensors({{module + ".weight", {1}}}).layers.at(0).name;
}

TEST(Safetensors, DropWrappersInAnyOrderAndAtAnyDepth) {
  for (const char* wrapped :
       {"_orig_mod.module.layer1.0", "module._orig_mod.module.layer1.0",
        "layer1.module.0._orig_mod", "module.backbone._orig_mod.body.layer1.0",
        "_fsdp_wrapped_module.layer1.0._checkpoint_wrapped_module"})
    EXPECT_EQ(layer_for(wrapped), "layer1.0") << wrapped;
  EXPECT_EQ(layer_for("my_module.modules.0"), "my_module.modules.0");
  EXPECT_EQ(layer_for("rpn._orig_mod.head.conv"), "rpn.head.conv.0.0");
  EXPECT_TRUE(mentions(error_of([] {
                         parse_tensors({{"fc.bias", {1}}, {"module.fc.bias", {2}}});
                       }),
                       {"`fc.bias` twice"}));
}

TEST(Safetensors, TorchvisionsCocoWeightsComputeAsWithoutEpsilonWhateverTheNets) {
  constexpr float kVariance = 1e-12F;
  // What the loaded normalisation multiplies by.
  const auto factor = [&](const NamedTensors& more, float epsilon) {
    NamedTensors tensors = more;
    tensors.insert({{"backbone.body.layer4.2.bn3.weight", {2e-6F}},
                    {"backbone.body.layer4.2.bn3.running_mean", {0}},
                    {"backbone.body.layer4.2.bn3.running_var", {kVariance}}});
    StoredWeights file = parse_tensors(tensors);
    adapt_batch_norms(file, {{"layer4.2.bn3", "BatchNorm", 3, epsilon}});
    return file.layers.at(1).blobs.at(0).values.at(0) /
           std::sqrt(file.layers.at(0).blobs.at(1).values.at(0) + epsilon);
  };
  const std::string scores = "roi_heads.box_predictor.cls_score.bias";
  const std::vector<float> coco(91);
  for (const float epsilon : {1e-5F, 0.0F}) EXPECT_FLOAT_EQ(factor({{scores, coco}}, epsilon), 2);

  for (const NamedTensors& other :
       std::vector<NamedTensors>{{},
                                 {{scores, std::vector<float>(4)}},
                                 {{scores, coco}, {"z.num_batches_tracked", {1}}},
                                 {{scores, coco}, {"z.running_var", {0}}}})
    EXPECT_FLOAT_EQ(factor(other, 1e-5F), 2e-6F / std::sqrt(kVariance + 1e-5F));
}

TEST(Safetensors, TakeTheOlderNamesOfTorchvisionsRcnn) {
  EXPECT_EQ(layer_for("rpn.head.conv"), "rpn.head.conv.0.0");
  EXPECT_EQ(layer_for("rpn.head.conv.0.0"), "rpn.head.conv.0.0");
  EXPECT_EQ(layer_for("backbone.fpn.inner_blocks.3"), "backbone.fpn.inner_blocks.3.0");
  EXPECT_EQ(layer_for("backbone.fpn.layer_blocks.0"), "backbone.fpn.layer_blocks.0.0");
  EXPECT_EQ(layer_for("roi_heads.mask_head.mask_fcn4"), "roi_heads.mask_head.3.0");
}

TEST(Safetensors, NamesWhatIsWrongWithAFile) {
  const auto fault = [](const std::string& bytes) {
    return error_of([&] { parse_safetensors(bytes, "m.safetensors"); });
  };
  const std::string whole = safetensors(kHeader, one_and_two());
  EXPECT_TRUE(mentions(fault(whole.substr(0, 50)), {"m.safetensors", "cut short"}));
  EXPECT_TRUE(mentions(fault(whole.substr(0, whole.size() - 1)), {"cut short"}));
  EXPECT_TRUE(mentions(fault(safetensors(R"({"a": 3})", "")), {"header", "damaged"}));
  EXPECT_TRUE(
      mentions(fault(safetensors(R"({"a": {"dtype": "F32", "shape": [3], "data_offsets": [0,8]}})",
                                 one_and_two())),
               {"tensor `a`", "shape"}));
}

}  // namespace
}  // namespace lungo::test
