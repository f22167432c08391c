#include "predict/selection.hpp"

#include <fmt/core.h>

#include <climits>
#include <map>

#include "base/log.hpp"
#include "base/number.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "boxes/thresholds.hpp"
#include "format/portable_net.hpp"

namespace lungo {
namespace {

constexpr int kMostDetections = 100'000;

// A limit is only raised: `Selector` cuts the list, once it has left out the other classes.
Params with_room_for(const Params& layer, std::vector<std::string> path, int count) {
  Params holder = layer;
  for (std::size_t i = 0; i + 1 < path.size(); ++i) holder = holder.child(path[i]);
  const auto limit = holder.get<Index>(path.back());
  return limit > 0 && limit < count ? with_value(layer, path, std::to_string(count)) : layer;
}

// Nothing, unless it is a layer that makes detections.
std::optional<Params> selecting(Params layer, const Selection& selection) {
  static const std::map<std::string, std::string> kOptions = {
      {"AnchorFreeOutput", "anchor_free_output_param"},
      {"DetectionOutput", "detection_output_param"},
      {"ROIDetections", "roi_detections_param"},
      {"YoloOutput", "yolo_param"},
      {"Yolov3DetectionOutput", "yolov3_detection_output_param"}};
  const auto known = kOptions.find(layer.get<std::string>("type"));
  if (known == kOptions.end()) return std::nullopt;
  const auto& [type, options] = *known;
  const bool is_ssd = type == "DetectionOutput";
  if (selection.nms) {
    const std::string overlap = fmt::format("{}", *selection.nms);
    layer = is_ssd ? with_value(layer, {options, "nms_param", "nms_threshold"}, overlap)
                   : with_value(layer, {options, "nms_threshold"}, overlap);
    if (type == "AnchorFreeOutput") layer = with_value(layer, {options, "nms"}, "true");
  }
  if (selection.max_detections && type != "Yolov3DetectionOutput") {
    layer = with_room_for(layer, {options, "keep_top_k"}, *selection.max_detections);
    if (is_ssd)
      layer = with_room_for(layer, {options, "nms_param", "top_k"}, *selection.max_detections);
  }
  return layer;
}

}  // namespace

void Selection::check(const std::string& prefix) const {
  for (const auto& [name, value] : {std::pair("threshold", threshold), std::pair("nms", nms)}) {
    if (value && !(*value >= 0 && *value <= 1))
      throw Error(fmt::format("`{}{}` must be from 0 to 1, and is {}", prefix, name, *value));
  }
  if (max_detections && (*max_detections < 1 || *max_detections > kMostDetections)) {
    throw Error(fmt::format("`{}max_detections` must be from 1 to {}, and is {}", prefix,
                            kMostDetections, *max_detections));
  }
}

Params with_selection(const Params& net, const Selection& selection) {
  if (!selection.nms && !selection.max_detections) return net;
  std::vector<Params> layers = net.children("layer");
  bool has_nms = false;
  for (Params& layer : layers) {
    const std::optional<Params> changed = selecting(layer, selection);
    has_nms |= changed.has_value();
    layer = changed.value_or(layer);
  }
  if (selection.nms && !has_nms)
    throw Error("`nms` is given, and the net has no layer with NMS", "leave it out");
  return has_nms ? with_layers(net, layers) : net;
}

Selector::Selector(Selection selection, const std::vector<std::string>& names,
                   std::vector<float> thresholds)
    : selection_(std::move(selection)), thresholds_(std::move(thresholds)) {
  for (const std::string& wanted : selection_.keep) {
    const std::size_t before = kept_.size();
    for (int label = 0; label < std::ssize(names); ++label) {
      if (names[label] == wanted) kept_.push_back(label);
    }
    if (kept_.size() > before) continue;
    const int label = parse_number<int>(wanted).value_or(-1);
    if (label == 0)
      throw Error("there is no class 0 to keep: labels count from 1", "give the class by its name");
    if (label < 1 || (!names.empty() && label >= std::ssize(names))) {
      throw Error(
          fmt::format("the model has no class `{}` to keep", visible(wanted)),
          suggest(wanted, names,
                  names.size() < 2
                      ? "give labels, which count from 1"
                      : "it has " + visible(quoted_list({names.begin() + 1, names.end()}, "and"))));
    }
    kept_.push_back(label);
    if (!names.empty())
      log_info(fmt::format("Keeping class {}, which is `{}`", label, visible(names[label])));
  }
}

float Selector::threshold(int label) const {
  return selection_.threshold.value_or(threshold_of(label, thresholds_));
}

std::vector<Detection> Selector::selected(std::vector<Detection> found, float floor) const {
  std::erase_if(found, [&](const Detection& one) {
    return one.score < std::min(threshold(one.label), floor) ||
           (!kept_.empty() && std::ranges::count(kept_, one.label) == 0);
  });
  if (std::ssize(found) > selection_.max_detections.value_or(INT_MAX))
    found.resize(*selection_.max_detections);
  return found;
}

}  // namespace lungo
