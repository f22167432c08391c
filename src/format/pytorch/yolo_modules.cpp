#include "format/pytorch/yolo_modules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"

namespace lungo::pytorch {
namespace {

Error unknown_block(const Module& module) {
  return module.fault("is a block that Lungo does not know", kWriteItYourself);
}

bool is_of_known_library(const Module& module) {
  return module.full_type().starts_with("ultralytics.") ||
         module.full_type().starts_with("torch.nn.");
}

void require_text(const Module& module, const char* key, const char* wanted) {
  const Pickled* value = module.attribute(key);
  if (value == nullptr || value->text == wanted) return;
  throw module.fault(fmt::format("has a `{}` other than `{}`", key, wanted), kWriteItYourself);
}

std::string activation_of(const Module& module) {
  static const std::map<std::string, std::string> kTypes = {
      {"SiLU", "SiLU"},   {"Identity", "none"}, {"ReLU", "ReLU"},
      {"ReLU6", "ReLU6"}, {"Mish", "Mish"},     {"Hardswish", "HardSwish"}};
  const auto found = kTypes.find(module.type());
  if (found == kTypes.end() || !is_of_known_library(module)) throw unknown_block(module);
  return found->second;
}

// The variables of a block that differ from its own.
class Arguments {
 public:
  template <typename Value>
  Arguments& add(const char* name, const Value& value, const std::optional<Value>& usual = {}) {
    if (value == usual) return *this;
    text_ += fmt::format(
        fmt::runtime(std::is_same_v<Value, std::string> ? "{}: \"{}\" " : "{}: {} "), name, value);
    return *this;
  }
  std::string text() const { return text_.empty() ? "" : "with { " + text_ + "}"; }

 private:
  std::string text_;
};

}  // namespace

void require_type(const Module& module, const std::vector<std::string>& types) {
  if (!is_of_known_library(module) || std::ranges::count(types, module.type()) == 0)
    throw unknown_block(module);
}

void require_parts(const Module& module, const std::vector<std::string>& parts) {
  const auto unknown_part = [&](const std::string& key) {
    return module.fault(fmt::format("has a part that Lungo does not know: `{}`", visible(key)),
                        kWriteItYourself);
  };
  int number = 0;
  for (const Module& child : module.children()) {
    const std::string key = child.name().substr(module.name().size() + 1);
    if (parts.empty() ? key != std::to_string(number++) : std::ranges::count(parts, key) == 0)
      throw unknown_part(key);
  }
  // The known blocks keep all their weights in PyTorch's layers.
  if (!module.full_type().starts_with("ultralytics.")) return;
  for (const auto& [key, tensor] : module.tensors()) {
    if (tensor->kind != Pickled::Kind::kNone) throw unknown_part(key->text);
  }
}

void require_usual(const Module& module,
                   std::initializer_list<std::pair<const char*, Index>> usual) {
  for (const auto& [key, value] : usual) {
    if (module.integer(key, value) == value) continue;
    throw module.fault(fmt::format("has a `{}` other than {}", key, value), kWriteItYourself);
  }
}

std::string ModuleWriter::add(const Module& module, const std::string& bottom,
                              const std::string& top) {
  struct Known {
    std::string (ModuleWriter::*write)(const Module&, Blob, Blob);
    std::vector<std::string> parts;
  };
  using Self = ModuleWriter;
  static const std::map<std::string, Known> kKnown = {
      {"Conv", {&Self::convolution, {"conv", "bn", "act"}}},
      {"DWConv", {&Self::convolution, {"conv", "bn", "act"}}},
      {"Bottleneck", {&Self::bottleneck, {"cv1", "cv2"}}},
      {"C3", {&Self::csp_unit, {"cv1", "cv2", "cv3", "m"}}},
      {"C3k", {&Self::csp_unit, {"cv1", "cv2", "cv3", "m"}}},
      {"C2f", {&Self::stage, {"cv1", "cv2", "m"}}},
      {"C3k2", {&Self::stage, {"cv1", "cv2", "m"}}},
      {"C2", {&Self::half_stage, {"cv1", "cv2", "m"}}},
      {"C2PSA", {&Self::half_stage, {"cv1", "cv2", "m"}}},
      {"SPPF", {&Self::pyramid_pool, {"cv1", "cv2", "m"}}},
      {"PSABlock", {&Self::transformer, {"attn", "ffn"}}},
      {"Attention", {&Self::attention, {"qkv", "pe", "proj"}}},
      {"Proto", {&Self::prototypes, {"cv1", "upsample", "cv2", "cv3"}}},
      {"Sequential", {&Self::sequence, {}}},
      {"ConvTranspose2d", {&Self::enlarge, {}}},
      {"Upsample", {&Self::upsample, {}}},
      {"MaxPool2d", {&Self::max_pool, {}}},
      {"Identity", {&Self::identity, {}}}};
  const auto known = kKnown.find(module.type());
  if (known == kKnown.end() || !is_of_known_library(module)) throw unknown_block(module);
  require_parts(module, known->second.parts);
  return (this->*known->second.write)(module, bottom, top);
}

std::string ModuleWriter::layer(const std::string& name, const std::string& type,
                                const std::vector<std::string>& bottoms, const std::string& top,
                                const std::string& fields) {
  const std::string listed = fmt::format("\"{}\"", fmt::join(bottoms, "\", \""));
  text_ += fmt::format("layer {{ name: \"{}\" type: \"{}\" bottom: {} ", name, type,
                       bottoms.size() == 1 ? listed : "[" + listed + "]");
  if (!top.empty()) text_ += fmt::format("top: \"{}\" ", top);
  for (const std::string& more : {fields, rules_}) text_ += more.empty() ? "" : more + " ";
  text_ += "}\n";
  return top;
}

std::string ModuleWriter::concat(const Module& module, const std::vector<std::string>& bottoms) {
  require_type(module, {"Concat"});
  require_parts(module, {});
  require_usual(module, {{"d", 1}});
  return layer(module.name(), "Concat", bottoms, module.name());
}

std::string ModuleWriter::convolution(const Module& module, Blob bottom, Blob top) {
  constexpr double kUsualEpsilon = 1e-3;
  const Module conv = module.child("conv");
  require_type(conv, {"Conv2d"});
  require_text(conv, "padding_mode", "zeros");
  const std::optional<Module> norm = module.find_child("bn");
  if (norm) {
    require_type(*norm, {"BatchNorm2d", "SyncBatchNorm"});
    require_usual(*norm, {{"affine", 1}, {"track_running_stats", 1}});
  }
  const Index kernel = conv.integer("kernel_size");
  const Index dilation = conv.integer("dilation");
  Arguments with;
  with.add("channels", conv.integer("out_channels"))
      .add<Index>("kernel", kernel, 1)
      .add<Index>("stride", conv.integer("stride"), 1)
      .add<Index>("dilation", dilation, 1)
      .add<Index>("pad", conv.integer("padding"), kernel / 2 * dilation)
      .add<Index>("group", conv.integer("groups"), 1)
      .add<std::string>("activation", activation_of(module.child("act")), "SiLU")
      .add<bool>("norm", norm.has_value(), true)
      .add<bool>("bias", conv.parameter("bias") != nullptr, false)
      .add<double>("eps", norm ? norm->real("eps") : kUsualEpsilon, kUsualEpsilon);
  return layer(module.name(), "YoloConv", {bottom}, top, with.text());
}

std::string ModuleWriter::sequence(const Module& module, Blob bottom, Blob top) {
  const std::vector<Module> steps = module.children();
  std::string blob = bottom;
  for (const Module& step : steps)
    blob = add(step, blob, &step == &steps.back() ? top : step.name());
  return blob;
}

std::string ModuleWriter::residual(const Module& module, const Module& last, Blob bottom, Blob own,
                                   Blob top) {
  if (module.integer("add", 0) == 0) return add(last, bottom, top);
  return layer(module.name() + "/sum", "Eltwise", {add(last, bottom), own}, top);
}

std::string ModuleWriter::bottleneck(const Module& module, Blob bottom, Blob top) {
  return residual(module, module.child("cv2"), add(module.child("cv1"), bottom), bottom, top);
}

std::string ModuleWriter::join(const Module& module, const std::vector<std::string>& parts) {
  return layer(module.name() + "/join", "Concat", parts, module.name() + "/join");
}

std::string ModuleWriter::csp_unit(const Module& module, Blob bottom, Blob top) {
  const std::string worked = add(module.child("m"), add(module.child("cv1"), bottom));
  return add(module.child("cv3"), join(module, {worked, add(module.child("cv2"), bottom)}), top);
}

std::vector<std::string> ModuleWriter::halves(const Module& module, Blob bottom) {
  std::vector<std::string> parts = {module.name() + "/a", module.name() + "/b"};
  layer(module.name() + "/split", "Slice", {add(module.child("cv1"), bottom)}, "",
        fmt::format(R"(top: ["{}", "{}"])", parts[0], parts[1]));
  return parts;
}

std::string ModuleWriter::stage(const Module& module, Blob bottom, Blob top) {
  std::vector<std::string> parts = halves(module, bottom);
  require_parts(module.child("m"), {});
  for (const Module& unit : module.child("m").children()) parts.push_back(add(unit, parts.back()));
  return add(module.child("cv2"), join(module, parts), top);
}

std::string ModuleWriter::half_stage(const Module& module, Blob bottom, Blob top) {
  std::vector<std::string> parts = halves(module, bottom);
  std::string& worked = parts[module.type() == "C2" ? 0 : 1];
  worked = add(module.child("m"), worked);
  return add(module.child("cv2"), join(module, parts), top);
}

std::string ModuleWriter::pyramid_pool(const Module& module, Blob bottom, Blob top) {
  constexpr Index kMostPools = 16;
  const Index pools = module.integer("n", 3);
  if (pools > kMostPools) throw module.damaged("n");
  std::vector<std::string> parts = {add(module.child("cv1"), bottom)};
  for (Index i = 0; i < pools; ++i) {
    const std::string name = fmt::format("{}/pool{}", module.name(), i);
    parts.push_back(pool_named(name, module.child("m"), parts.back(), name));
  }
  return residual(module, module.child("cv2"), join(module, parts), bottom, top);
}

std::string ModuleWriter::transformer(const Module& module, Blob bottom, Blob top) {
  std::string middle = add(module.child("attn"), bottom);
  if (module.integer("add") != 0)
    middle =
        layer(module.name() + "/middle", "Eltwise", {middle, bottom}, module.name() + "/middle");
  return residual(module, module.child("ffn"), middle, middle, top);
}

std::string ModuleWriter::attention(const Module& module, Blob bottom, Blob top) {
  const std::string heads = module.name() + "/heads";
  const std::string values = module.name() + "/values";
  const Index keys = module.integer("key_dim");
  const double scale = module.real("scale");
  const bool is_usual = std::abs(scale * scale * static_cast<double>(keys) - 1) < 1e-6;
  layer(heads, "MultiHeadAttention", {add(module.child("qkv"), bottom)}, "",
        fmt::format(R"(top: ["{}", "{}"] attention_param {{ num_heads: {} key_dim: {} {}}})", heads,
                    values, module.integer("num_heads"), keys,
                    is_usual ? "" : fmt::format("scale: {} ", scale)));
  const std::string sum = module.name() + "/sum";
  layer(sum, "Eltwise", {add(module.child("pe"), values), heads}, sum);
  return add(module.child("proj"), sum, top);
}

std::string ModuleWriter::prototypes(const Module& module, Blob bottom, Blob top) {
  std::string blob = bottom;
  for (const char* part : {"cv1", "upsample", "cv2"}) blob = add(module.child(part), blob);
  return add(module.child("cv3"), blob, top);
}

std::string ModuleWriter::enlarge(const Module& module, Blob bottom, Blob top) {
  require_usual(module, {{"kernel_size", 2},
                         {"stride", 2},
                         {"padding", 0},
                         {"output_padding", 0},
                         {"dilation", 1},
                         {"groups", 1}});
  return layer(module.name(), "YoloEnlarge", {bottom}, top,
               Arguments().add("channels", module.integer("out_channels")).text());
}

std::string ModuleWriter::upsample(const Module& module, Blob bottom, Blob top) {
  require_text(module, "mode", "nearest");
  return layer(module.name(), "Upsample", {bottom}, top,
               fmt::format("upsample_param {{ scale: {} }}", module.real("scale_factor")));
}

std::string ModuleWriter::pool_named(const std::string& name, const Module& module, Blob bottom,
                                     Blob top) {
  require_type(module, {"MaxPool2d"});
  require_usual(module, {{"dilation", 1}, {"ceil_mode", 0}});
  Arguments with;
  with.add("kernel", module.integer("kernel_size"))
      .add("stride", module.integer("stride"))
      .add("pad", module.integer("padding"));
  return layer(name, "YoloPool", {bottom}, top, with.text());
}

std::string ModuleWriter::max_pool(const Module& module, Blob bottom, Blob top) {
  return pool_named(module.name(), module, bottom, top);
}

std::string ModuleWriter::identity(const Module& /*module*/, Blob bottom, Blob /*top*/) {
  return bottom;
}

}  // namespace lungo::pytorch
