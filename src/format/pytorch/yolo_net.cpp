#include "format/pytorch/yolo_net.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "base/log.hpp"
#include "base/text.hpp"
#include "format/pytorch/yolo_modules.hpp"

namespace lungo::pytorch {
namespace {

constexpr const char* kOneToOne = "one2one_";
constexpr Index kMostClasses = 100'000;

// What a module's `f` names: earlier modules by number, or counted back from this one.
std::vector<std::string> bottoms_of(const Module& module, const std::vector<std::string>& earlier) {
  constexpr std::size_t kMostBottoms = 16;
  const Pickled* from = module.attribute("f");
  if (from == nullptr) throw module.damaged("f");
  const Index count = std::ssize(earlier);
  std::vector<std::string> bottoms;
  for (const Pickled* item : from->items.empty() ? std::vector{from} : from->items) {
    const Index place = item->integer < 0 ? count + item->integer : item->integer;
    const bool is_input = count == 0 && place == -1;
    if (item->kind != Pickled::Kind::kInteger || (place < 0 && !is_input) || place >= count ||
        bottoms.size() == kMostBottoms)
      throw module.damaged("f");
    bottoms.push_back(is_input ? "data" : earlier[place]);
  }
  return bottoms;
}

class HeadWriter {
 public:
  HeadWriter(const Checkpoint& checkpoint, const Module& head, std::vector<std::string> maps,
             ModuleWriter& writer)
      : checkpoint_(checkpoint), head_(head), maps_(std::move(maps)), writer_(writer) {
    constexpr std::size_t kMostLevels = 5;
    require_type(head, {"Detect", "Segment"});
    const bool has_masks = head.type() == "Segment";
    require_parts(head, has_masks ? std::vector<std::string>{"cv2", "cv3", "dfl", "proto", "cv4"}
                                  : std::vector<std::string>{"cv2", "cv3", "dfl", "one2one_cv2",
                                                             "one2one_cv3"});
    if (maps_.size() > kMostLevels)
      throw head.fault(fmt::format("has more than {} levels", kMostLevels), kWriteItYourself);
    require_whole_distances();
  }

  /// Returns the layers that end the net.
  std::string write() {
    const bool is_one_to_one = head_.find_child("one2one_cv2").has_value();
    // `fuse` removes the head that only trains.
    const bool has_one_to_many = !is_one_to_one || head_.find_child("cv2");
    const bool has_both = is_one_to_one && has_one_to_many;
    std::string end;
    if (has_one_to_many) {
      writer_.set_rules(is_one_to_one ? "include { phase: TRAIN }" : "");
      write_levels("", false);
      end += ending("loss", "AnchorFreeLosses", "", has_both ? "weight: 0.8 " : "");
    }
    writer_.set_rules("");
    if (is_one_to_one) {
      write_levels(kOneToOne, has_both);
      end += ending("one2one_loss", "AnchorFreeLosses", kOneToOne,
                    has_both ? "one_to_one: true weight: 0.2 " : "one_to_one: true ");
    }
    if (head_.type() == "Segment") write_masks();
    return end + ending("detections", "AnchorFreeDetections", is_one_to_one ? kOneToOne : "",
                        is_one_to_one ? "nms: false " : "");
  }

  Index class_width() const { return class_width_; }

  Index largest_stride() const {
    const std::vector<float> strides =
        checkpoint_.blob_of(head_.attribute("stride"), "stride").value_or(StoredBlob{}).values;
    const auto is_sound = [](float stride) { return stride >= 1 && stride <= 1024; };
    if (strides.empty() || !std::ranges::all_of(strides, is_sound)) throw head_.damaged("stride");
    return static_cast<Index>(std::ranges::max(strides));
  }

 private:
  void require_whole_distances() const {
    const std::optional<Module> bins = head_.find_child("dfl");
    if (!bins || bins->type() == "Identity") return;
    const Pickled* filter = bins->child("conv").parameter("weight");
    if (!counts_from_zero(checkpoint_.blob_of(filter, bins->name()).value_or(StoredBlob{})))
      throw bins->fault("has uneven bins", kWriteItYourself);
  }

  std::string ending(const char* name, const char* type, const char* prefix,
                     const char* more) const {
    return fmt::format(R"(layer {{ name: "{}" type: "{}" with {{ head: "{}.{}" levels: {} {}}} }})"
                       "\n",
                       name, type, head_.name(), prefix, maps_.size(), more);
  }

  void write_levels(const std::string& prefix, bool detached) {
    for (std::size_t level = 0; level < maps_.size(); ++level) {
      const std::string own = fmt::format("{}.{}map.{}", head_.name(), prefix, level);
      if (detached) writer_.layer(own, "Split", {maps_[level]}, own, "propagate_down: false");
      const std::string& map = detached ? own : maps_[level];
      write_branch(prefix + "cv2", level, map,
                   fmt::format("bias: 2 bins: {}", head_.integer("reg_max")));
      class_width_ = write_branch(prefix + "cv3", level, map, "bias: -6", "\"${classes}\"");
    }
  }

  void write_masks() {
    writer_.set_rules("if: \"${masks}\"");
    writer_.add(head_.child("proto"), maps_[0]);
    for (std::size_t level = 0; level < maps_.size(); ++level)
      write_branch("cv4", level, maps_[level], "bias: 0");
  }

  // Returns the channels that its last layer reads.
  Index write_branch(const std::string& list, std::size_t level, std::string blob,
                     std::string_view bias, const std::string& channels = {}) {
    const Module branch = head_.child(list).child(std::to_string(level));
    require_type(branch, {"Sequential"});
    require_parts(branch, {});
    const std::vector<Module> steps = branch.children();
    if (steps.empty()) throw branch.damaged("0");
    for (const Module& step : std::span(steps).first(steps.size() - 1))
      blob = writer_.add(step, blob);
    const Module& last = steps.back();
    require_type(last, {"Conv2d"});
    require_usual(last, {{"kernel_size", 1}, {"stride", 1}, {"padding", 0}, {"groups", 1}});
    writer_.layer(
        last.name(), "YoloPrediction", {blob}, branch.name(),
        fmt::format("with {{ channels: {} {} }}",
                    channels.empty() ? std::to_string(last.integer("out_channels")) : channels,
                    bias));
    return last.integer("in_channels");
  }

  const Checkpoint& checkpoint_;
  const Module& head_;
  std::vector<std::string> maps_;
  ModuleWriter& writer_;
  Index class_width_ = 0;
};

Index classes_of(const Module& head) {
  const Index classes = head.integer("nc");
  if (classes < 1 || classes > kMostClasses) throw head.damaged("nc");
  return classes;
}

Index trained_size(const Checkpoint& checkpoint, const Module& model) {
  constexpr Index kUsual = 640;
  for (const Pickled* settings : {checkpoint.root().find("train_args"), model.attribute("args")}) {
    const Pickled* size = settings == nullptr ? nullptr : settings->find("imgsz");
    if (size == nullptr) continue;
    Index side = size->integer;
    for (const Pickled* each : size->items) side = std::max(side, each->integer);
    if (side > 0) return side;
  }
  return kUsual;
}

bool takes_grey(const Module& first) {
  const std::optional<Module> conv = first.find_child("conv");
  const Index channels = conv ? conv->integer("in_channels") : 3;
  if (channels == 1 || channels == 3) return channels == 1;
  throw first.fault(fmt::format("takes images of {} channels", channels),
                    "Lungo reads grey and colour images; " + std::string(kWriteItYourself));
}

}  // namespace

std::vector<std::string> class_names_in(const Module& model, std::optional<Index> classes) {
  constexpr std::size_t kLongestName = 1024;
  const Pickled none;
  const Pickled& given = model.attribute("names") != nullptr ? *model.attribute("names") : none;
  const Index count =
      classes.value_or(std::min(std::ssize(given.items) + std::ssize(given.entries), kMostClasses));
  std::vector<std::string> names;
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  const auto give = [&](Index number, const Pickled& name) {
    if (number >= 0 && number < count && !name.text.empty())
      names[number] = name.text.substr(0, kLongestName);
  };
  for (Index i = 0; i < std::ssize(given.items); ++i) give(i, *given.items[i]);
  for (const auto& [key, name] : given.entries)
    give(key->kind == Pickled::Kind::kInteger ? key->integer : -1, *name);
  return names;
}

YoloNet yolo_net_in(const Checkpoint& checkpoint) {
  if (!checkpoint.model()) {
    throw Error(
        fmt::format("`{}` has weights, but not their net", checkpoint.path()),
        "`lungo import` finds it if it is one of the zoo's YOLOs; or else give the net, and "
        "this file as `--weights`");
  }
  const Module& model = *checkpoint.model();
  if (!model.full_type().starts_with("ultralytics.") ||
      (model.type() != "DetectionModel" && model.type() != "SegmentationModel")) {
    throw model.fault("is none of Ultralytics' detection or segmentation models", kWriteItYourself);
  }
  require_parts(model.child("model"), {});
  const std::vector<Module> modules = model.child("model").children();
  if (modules.empty()) throw model.damaged("model");

  ModuleWriter writer;
  std::vector<std::string> blobs;
  for (const Module& module : std::span(modules).first(modules.size() - 1)) {
    const std::vector<std::string> bottoms = bottoms_of(module, blobs);
    blobs.push_back(bottoms.size() > 1 || module.type() == "Concat"
                        ? writer.concat(module, bottoms)
                        : writer.add(module, bottoms[0]));
  }
  HeadWriter head(checkpoint, modules.back(), bottoms_of(modules.back(), blobs), writer);
  const std::string end = head.write();

  YoloNet net{.class_names = class_names_in(model, classes_of(modules.back()))};
  const bool has_masks = modules.back().type() == "Segment";
  net.variables = {{"classes", std::to_string(net.class_names.size())},
                   {"class_width", std::to_string(head.class_width())},
                   {"size", std::to_string(trained_size(checkpoint, model))}};
  net.text = fmt::format(R"(# Imported from a PyTorch checkpoint.
name: "{}"
import: "blocks/anchor_free.prototxt"

var {{
{}  classes: {}
  train_data: ""
  test_data: ""
  label_map: ""
  score: "CocoScore"
  batch: 16
  test_batch: 8
  size: {}
  rectangular: true
  mosaic: 1
  mosaic_until: 0.9
  zoom: 0.5
  colour: 1
}}

layer {{ name: "data" type: "AnchorFreeImages" with {{ grey: {} largest_stride: {} }} }}

{}
{})",
                         kImportedYolo, has_masks ? "  masks: true\n" : "", net.class_names.size(),
                         net.variables.at("size"), takes_grey(modules[0]), head.largest_stride(),
                         writer.text(), end);
  return net;
}

void note_licence(const Checkpoint& checkpoint) {
  static std::once_flag once;
  std::call_once(once, [&] {
    const Pickled* licence = checkpoint.root().find("license");
    log_info(fmt::format(
        "The weights in {}, and any that are trained from them, keep their own licence{}",
        visible(checkpoint.path()),
        licence == nullptr ? "; Ultralytics' is the AGPL-3.0"
                           : ": " + visible(licence->text.substr(0, 200))));
  });
}

}  // namespace lungo::pytorch
