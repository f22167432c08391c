#include "format/safetensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "format/half.hpp"

namespace lungo {
namespace {

using Json = nlohmann::json;
using Module = std::map<std::string, StoredBlob>;  // By the last part of a tensor's name.

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMostHeaderBytes = 100'000'000;  // The format's own limit.

struct FloatType {
  Index bytes;
  std::vector<float> (*read)(std::string_view);
};

const std::map<std::string, FloatType> kFloatTypes = {{"F32", {4, floats_in<float>}},
                                                      {"F64", {8, floats_in<double>}},
                                                      {"F16", {2, floats_in<Half>}},
                                                      {"BF16", {2, floats_in<BFloat16>}}};

std::uint64_t header_length(std::string_view bytes) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

Error cut_short(const std::string& path, std::string_view bytes) {
  return Error(fmt::format("`{}` is cut short at {}", path, format_bytes(std::ssize(bytes))),
               "copy or download the file again");
}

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

struct StateDict {
  std::map<std::string, Module> modules;
  bool counts_batches = false;  // As a BatchNorm does, unless it is torchvision's frozen one.
};

StateDict state_dict_in(std::string_view bytes, const std::string& path) {
  if (header_length(bytes) > bytes.size() - kLengthBytes) throw cut_short(path, bytes);
  const Json header = Json::parse(bytes.substr(kLengthBytes, header_length(bytes)));
  const std::string_view data = bytes.substr(kLengthBytes + header_length(bytes));
  StateDict state;
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    state.counts_batches |= entry.key().ends_with("num_batches_tracked");
    const Json& tensor = entry.value();
    const auto type = kFloatTypes.find(tensor.at("dtype").get<std::string>());
    if (type == kFloatTypes.end()) continue;  // Counters, such as num_batches_tracked.
    const Shape shape(tensor.at("shape").get<std::vector<Index>>());
    const auto first = tensor.at("data_offsets").at(0).get<Index>();
    const auto end = tensor.at("data_offsets").at(1).get<Index>();
    if (first < 0 || end < first || end - first != shape.count() * type->second.bytes) {
      throw Error(fmt::format("in `{}`, tensor `{}` does not have the bytes of its shape, {}", path,
                              visible(entry.key()), shape.str()),
                  "save the file again");
    }
    if (end > std::ssize(data)) throw cut_short(path, bytes);
    const std::string name = without_wrappers(entry.key());
    const std::size_t dot = name.rfind('.');
    Module& module = state.modules[present_name(name.substr(0, dot))];
    const std::string part = dot == std::string::npos ? "weight" : name.substr(dot + 1);
    if (module.contains(part)) {
      throw Error(fmt::format("`{}` has tensor `{}` twice, once as `{}`", path, visible(name),
                              visible(entry.key())),
                  "save the state of one model alone");
    }
    module[part] = {shape, type->second.read(data.substr(first, end - first))};
  }
  return state;
}

// torchvision runs its published R-CNNs with an `eps` of 0, which no file says. Those are the ones
// on a ResNet with frozen BatchNorm that have COCO's 91 labels.
bool is_published_rcnn(const StateDict& state) {
  constexpr std::size_t kCocoLabels = 91;
  const auto scores = state.modules.find("roi_heads.box_predictor.cls_score");
  if (state.counts_batches || !state.modules.contains("layer4.2.bn3") ||
      scores == state.modules.end() || !scores->second.contains("bias") ||
      scores->second.at("bias").values.size() != kCocoLabels)
    return false;
  // With a variance of 0, it cannot have run so.
  return std::ranges::all_of(state.modules, [](const auto& entry) {
    const auto variance = entry.second.find("running_var");
    return variance == entry.second.end() || std::ranges::count(variance->second.values, 0.0F) == 0;
  });
}

std::vector<StoredBlob> take(Module& module, std::initializer_list<const char*> parts) {
  std::vector<StoredBlob> blobs;
  for (const char* part : parts) {
    if (module.contains(part)) blobs.push_back(std::move(module.at(part)));
  }
  return blobs;
}

void add_layers(const std::string& name, Module& module, std::vector<StoredLayer>& layers) {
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

bool starts_like_safetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{' &&
         header_length(bytes) <= kMostHeaderBytes;
}

StoredWeights parse_safetensors(std::string_view bytes, const std::string& path) {
  StoredWeights weights;
  try {
    StateDict state = state_dict_in(bytes, path);
    const bool has_no_epsilon = is_published_rcnn(state);
    for (auto& [name, module] : state.modules) add_layers(name, module, weights.layers);
    for (StoredLayer& layer : weights.layers) {
      if (has_no_epsilon && layer.type == "BatchNorm") layer.epsilon = 0;
    }
  } catch (const Json::exception& fault) {
    throw Error(fmt::format("the header of `{}` is damaged", path), "copy or save the file again")
        .with_note(visible(fault.what()));
  }
  return weights;
}

}  // namespace lungo
