#include "format/pytorch/state_dict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "format/half.hpp"

namespace lungo::pytorch {
namespace {

using Tensors = std::map<std::string, StoredBlob>;  // Of a module, by the last part of their names.

// DataParallel, torch.compile, FSDP and checkpointing can each wrap any module, and add a part to
// the names of all that is in it.
std::string without_wrappers(std::string_view name) {
  static const std::set<std::string_view> kWrappers = {
      "module.", "_orig_mod.", "_fsdp_wrapped_module.", "_checkpoint_wrapped_module."};
  constexpr std::string_view kBackbone = "backbone.body.";
  std::string bare;
  while (const std::size_t length = name.find('.') + 1) {
    if (!kWrappers.contains(name.substr(0, length))) bare += name.substr(0, length);
    name.remove_prefix(length);
  }
  bare += name;
  return bare.starts_with(kBackbone) ? bare.substr(kBackbone.size()) : bare;
}

// torchvision's published R-CNN checkpoints are older than its present names for these.
std::string present_name(const std::string& module) {
  static const std::map<std::string, std::string> kRenamed = [] {
    std::map<std::string, std::string> names = {{"rpn.head.conv", "rpn.head.conv.0.0"}};
    for (int i = 0; i < 4; ++i) {
      for (const char* list : {"inner_blocks", "layer_blocks"}) {
        const std::string old = fmt::format("backbone.fpn.{}.{}", list, i);
        names[old] = old + ".0";
      }
      names[fmt::format("roi_heads.mask_head.mask_fcn{}", i + 1)] =
          fmt::format("roi_heads.mask_head.{}.0", i);
    }
    return names;
  }();
  return kRenamed.contains(module) ? kRenamed.at(module) : module;
}

std::vector<StoredBlob> take(Tensors& module, std::initializer_list<const char*> parts) {
  std::vector<StoredBlob> blobs;
  for (const char* part : parts) {
    if (module.contains(part)) blobs.push_back(std::move(module.at(part)));
  }
  return blobs;
}

void add_layers(const std::string& name, Tensors& module, std::vector<StoredLayer>& layers) {
  std::vector<StoredBlob> statistics = take(module, {"running_mean", "running_var"});
  std::vector<StoredBlob> learnt = take(module, {"weight", "bias"});
  if (statistics.size() == 2) {
    statistics.push_back({{1}, {1}});  // What Caffe divides the two by.
    layers.push_back({name, "BatchNorm", std::move(statistics)});
    if (!learnt.empty()) layers.push_back({name + "/scale", "Scale", std::move(learnt)});
  } else if (!learnt.empty()) {
    const int rank = learnt[0].shape.rank();
    layers.push_back({name, rank == 2 ? "InnerProduct" : "Convolution", std::move(learnt)});
  }
}

}  // namespace

const FloatType* float_type(const std::string& name) {
  static const std::map<std::string, FloatType> kTypes = {{"F32", {4, floats_in<float>}},
                                                          {"F64", {8, floats_in<double>}},
                                                          {"F16", {2, floats_in<Half>}},
                                                          {"BF16", {2, floats_in<BFloat16>}}};
  const auto found = kTypes.find(name);
  return found == kTypes.end() ? nullptr : &found->second;
}

void StateDict::add(const std::string& name, std::optional<StoredBlob> tensor) {
  counts_batches_ |= name.ends_with("num_batches_tracked");
  if (!tensor) return;
  const std::string bare = without_wrappers(name);
  const std::size_t dot = bare.rfind('.');
  const std::string part = dot == std::string::npos ? "weight" : bare.substr(dot + 1);
  if (modules_[present_name(bare.substr(0, dot))].emplace(part, std::move(*tensor)).second) return;
  throw Error(
      fmt::format("`{}` has tensor `{}` twice, once as `{}`", path_, visible(bare), visible(name)),
      "save the state of one model alone");
}

void StateDict::set_epsilon(const std::string& module, float epsilon) {
  if (epsilon >= 0) epsilons_[without_wrappers(module)] = epsilon;
}

// torchvision runs its published R-CNNs with an `eps` of 0, which no file says. Those are the ones
// on a ResNet with frozen BatchNorm that have COCO's 91 labels.
bool StateDict::is_published_rcnn() const {
  constexpr std::size_t kCocoLabels = 91;
  const auto scores = modules_.find("roi_heads.box_predictor.cls_score");
  if (counts_batches_ || !modules_.contains("layer4.2.bn3") || scores == modules_.end() ||
      !scores->second.contains("bias") || scores->second.at("bias").values.size() != kCocoLabels)
    return false;
  // With a variance of 0, it cannot have run so.
  return std::ranges::all_of(modules_, [](const auto& entry) {
    const auto variance = entry.second.find("running_var");
    return variance == entry.second.end() || std::ranges::count(variance->second.values, 0.0F) == 0;
  });
}

StoredWeights StateDict::weights() && {
  StoredWeights weights;
  const bool has_no_epsilon = is_published_rcnn();
  for (auto& [name, module] : modules_) add_layers(name, module, weights.layers);
  for (StoredLayer& layer : weights.layers) {
    if (has_no_epsilon && layer.type == "BatchNorm") layer.epsilon = 0;
    if (epsilons_.contains(layer.name)) layer.epsilon = epsilons_.at(layer.name);
  }
  return weights;
}

}  // namespace lungo::pytorch
