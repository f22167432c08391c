#include "format/darknet/detector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "base/log.hpp"
#include "base/text.hpp"

namespace lungo::darknet {
namespace {

// Darknet's IoU losses skip part of the chain rule, so `iou_normalizer` is no weight of a true
// gradient. With `new_coords`, the other gradients pass through a logistic, whose slope is 1/4.
constexpr double kOverlapLossWeight = 3;
constexpr double kLogisticSlope = 0.25;

// Of `greedynms`, which despite its name is DIoU-NMS.
constexpr double kUsualBeta = 0.6;

// Anchors are in pixels of the input, so the cells must span it exactly, even where the last one
// hangs over its edge.
std::string head_stride(const char* variable, Index pixels, Index cells, double stride) {
  const double overhang = static_cast<double>(cells) * stride - static_cast<double>(pixels);
  if (overhang == 0) return fmt::format("{}", stride);
  return fmt::format("\"${{{0} / (({0} + {1}) // {2})}}\"", variable,
                     overhang > 0 && overhang < stride ? stride - 1 : overhang, stride);
}

}  // namespace

bool Detector::is_head(const Section& section) {
  return section.type() == "yolo" || section.type() == "Gaussian_yolo" ||
         section.type() == "region";
}

Detector::Detector(const std::vector<Section>& sections, Body& body, Omissions& omissions)
    : net_(sections[0]), body_(body), omissions_(omissions) {
  for (const Section& section : sections) {
    if (!is_head(section)) continue;
    heads_.push_back(&section);
    highest_anchor_ = std::max(highest_anchor_, std::ranges::max(mask_of(section)));
  }
}

std::vector<int> Detector::mask_of(const Section& s) const {
  const Index listed = std::ssize(s.numbers("anchors")) / 2;
  if (s.numbers("anchors").size() % 2 == 1 || s.integer("num", 1) > listed) {
    throw Error(
        s.where("anchors"),
        fmt::format("`anchors` has {}, and `num` is {}",
                    counted(std::ssize(s.numbers("anchors")), "value"), s.integer("num", 1)),
        "give a width and a height for each anchor, with commas between all");
  }
  std::vector<int> mask(s.integer("num", 1));
  std::iota(mask.begin(), mask.end(), 0);
  if (s.has("mask")) mask = s.integers("mask");
  if (std::ranges::min(mask) < 0 || std::ranges::max(mask) >= listed)
    throw s.wrong_value("mask", fmt::format("numbers from 0 to {}", listed - 1));
  return mask;
}

// Darknet takes the first `num`. YOLOv2's are in cells.
std::vector<double> Detector::anchors_of(const Section& s, const FeatureMap& map) {
  std::vector<double> sides = s.numbers("anchors");
  if (std::ranges::min(sides) <= 0) throw s.wrong_value("anchors", "sides above 0");
  if (highest_anchor_ < s.integer("num", 1)) {
    sides.resize(std::size_t{2} * s.integer("num", 1));
  } else {
    omissions_.add(s, "num", "a `mask` names anchors beyond it, so all that are listed count");
  }
  if (s.type() != "region") return sides;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    sides[i] *= i % 2 == 0 ? net_.number("width", 0) / static_cast<double>(map.width)
                           : net_.number("height", 0) / static_cast<double>(map.height);
  }
  return sides;
}

// The heads of a net have one list of anchors, and each head of a cfg has its own. Returns the
// head's mask in the joint list.
std::vector<int> Detector::join_anchors(const Section& s, const std::vector<double>& sides) {
  if (anchors_.empty()) anchors_ = first_anchors_ = sides;
  if (sides != first_anchors_) {
    omissions_.add("the differences between the heads' `anchors`", s.where("anchors"),
                   "each head keeps those of its `mask`, and training picks from one joint list");
  }
  std::vector<int> mask = mask_of(s);
  for (int& place : mask) {
    const std::span own = std::span(sides).subspan(std::size_t{2} * place, 2);
    const auto listed = static_cast<int>(anchors_.size() / 2);
    const auto holds = [&](int i) {
      return i < listed && std::equal(own.begin(), own.end(), anchors_.begin() + Index{2} * i);
    };
    if (!holds(place) && (place >= listed || used_anchors_.contains(place))) {
      place = 0;
      while (place < listed && !holds(place)) ++place;
      if (place == listed) anchors_.resize(anchors_.size() + 2);
    }
    std::ranges::copy(own, anchors_.begin() + Index{2} * place);
    used_anchors_.insert(place);
  }
  return mask;
}

void Detector::add_head(const Section& s) {
  const Section& first = *heads_[0];
  const FeatureMap map = body_.add_head(s);
  const std::vector<int> mask = join_anchors(s, anchors_of(s, map));
  if (s.integer("classes", 20) != first.integer("classes", 20)) {
    throw Error(s.where("classes"), "this head has other classes than the first",
                "make `classes` the same in every head");
  }
  if ((s.type() == "region") != (first.type() == "region"))
    throw Error(s.where(), "Lungo cannot import `[region]` beside other heads",
                "use one kind of head");
  if (s.type() == "region" && !s.is_on("softmax")) {
    throw Error(s.where("softmax"), "Lungo cannot import a `[region]` without `softmax=1`",
                "write that, or use `[yolo]`")
        .with_note("Darknet's versions differ in the scores that they then give");
  }
  if (s.number("classfix", 0) < 0)
    throw Error(s.where("classfix"), "Lungo cannot import a negative `classfix`", "remove it");
  if (s.number("classfix", 0) > 0) omissions_.add(s, "classfix", "it trains with YOLOv3's loss");

  follow_classes(s, map, std::ssize(mask));
  blobs_.push_back(map.blob);
  const std::string decoding = decoding_of(s, map, mask);
  output_heads_ += fmt::format("    head {{ {} }}\n", decoding);
  loss_heads_ += fmt::format("    head {{ {}\n           {} }}\n", decoding, loss_of(s));
}

// The convolution before a head gets its width from the `classes` variable.
void Detector::follow_classes(const Section& s, const FeatureMap& map, Index anchors) {
  const int entries = s.type() == "Gaussian_yolo" ? 9 : 5;
  const Index channels = anchors * (s.integer("classes", 20) + entries);
  const Section* convolution = body_.latest_weighted();
  const bool is_next = convolution != nullptr && convolution + 1 == &s;
  if (map.channels != channels) {
    faults_.push_back(
        {fmt::format("the head at line {} needs {} x ({} classes + {}) = {} channels, and gets {}",
                     s.where().line, counted(anchors, "anchor"), s.integer("classes", 20), entries,
                     channels, map.channels),
         is_next ? convolution->where("filters") : s.where(),
         {},
         fmt::format("write `filters={}`", channels)});
  } else if (is_next) {
    body_.rewrite_width(channels, fmt::format("{} * (classes + {})", anchors, entries));
  }
  if (is_next && s.is_on("new_coords") &&
      convolution->text("activation", "logistic") != "logistic") {
    log_warning(
        {"as in Darknet, a head with `new_coords` takes this layer's values as probabilities",
         convolution->where("activation"),
         {},
         "write `activation=logistic`, which Darknet's first `new_coords` applied by itself"});
  }
}

std::string Detector::decoding_of(const Section& s, const FeatureMap& map,
                                  const std::vector<int>& mask) const {
  const double scale = s.number("scale_x_y", 1);
  if (scale < 1 || scale > 4) throw s.wrong_value("scale_x_y", "a number from 1 to 4");
  const std::string across = head_stride("size", net_.integer("width", {}), map.width, map.stride);
  const std::string down =
      head_stride("height", net_.integer("height", {}), map.height, map.stride);
  return fmt::format("mask: [{}] stride: {}{} scale_x_y: {}{}{}", fmt::join(mask, ", "), across,
                     down == across ? "" : " stride_y: " + down, scale,
                     s.is_on("new_coords") ? " new_coords: true" : "",
                     s.type() == "Gaussian_yolo" ? " gaussian: true" : "");
}

std::string Detector::loss_of(const Section& s) {
  static const std::map<std::string, std::string> kLosses = {
      {"mse", "ORIGINAL"}, {"iou", "IOU"}, {"giou", "GIOU"}, {"diou", "DIOU"}, {"ciou", "CIOU"}};
  if (s.type() == "Gaussian_yolo") omissions_.add_loss(s, "the net predicts, but does not train");
  const auto overlap = [&](const char* key, double otherwise) {
    return std::min(s.amount(key, otherwise), 1.0);
  };
  const std::string loss = s.choice("iou_loss", "mse", kLosses);
  const bool is_original = loss == "ORIGINAL";
  const double weight = s.amount("delta_normalizer", 1);
  double box_weight = s.amount("iou_normalizer", 1);
  if (!is_original && box_weight > 0) {
    box_weight = kOverlapLossWeight * (s.is_on("new_coords") ? kLogisticSlope : 1);
    omissions_.add(
        s, "iou_normalizer",
        "Darknet's IoU losses have gradients of another scale; `box_weight` takes its place");
  }

  std::string options = fmt::format("ignore_thresh: {} iou_thresh: {} box_loss: {} box_weight: {}",
                                    overlap(s.type() == "region" ? "thresh" : "ignore_thresh", 0.5),
                                    overlap("iou_thresh", 1), loss, weight * box_weight);
  const auto add_unless = [&](double plain, const char* field, double value) {
    if (value != plain) options += fmt::format(" {}: {}", field, value);
  };
  add_unless(1, "objectness_weight", weight * s.amount("obj_normalizer", 1));
  add_unless(1, "class_weight", weight);
  if (s.is_on("objectness_smooth")) options += " objectness_smooth: true";
  if (s.is_on("focal_loss")) {
    options += " focal_loss: true";
    omissions_.add(s, "label_smooth_eps", "as in Darknet, it does nothing beside `focal_loss`");
  } else {
    add_unless(0, "label_smoothing", overlap("label_smooth_eps", 0));
  }
  if (is_original) {
    omissions_.add(s, "max_delta", "as in Darknet, it limits the gradients of IoU losses only");
  } else if (s.has("max_delta")) {
    options += fmt::format(" max_delta: {}", weight * s.amount("max_delta", 0));
  }
  return options;
}

std::string Detector::nms() {
  const Section& last = *heads_.back();
  for (const Section* head : heads_) {
    for (const char* key : {"nms_kind", "beta_nms", "random"}) {
      if (head->text(key, "") != last.text(key, ""))
        omissions_.add(*head, key, "as in Darknet, only the last head's counts");
    }
  }
  const double beta = last.amount("beta_nms", kUsualBeta);
  const std::optional<double> chosen = last.choice<std::optional<double>>(
      "nms_kind", "default",
      {{"default", std::nullopt}, {"greedynms", kUsualBeta}, {"diounms", beta}});
  if (chosen != beta)
    omissions_.add(last, "beta_nms", "as in Darknet, it counts only with `nms_kind=diounms`");
  return chosen ? fmt::format("    diou_beta: {}\n", *chosen) : "";
}

// Three steps either way must leave most of the shorter side.
std::string Detector::size_step() {
  constexpr int kLeastSteps = 8;
  const Section& last = *heads_.back();
  const double range = last.amount("random", 0);
  if (range == 0) {
    omissions_.add(net_, "resize_step",
                   "as in Darknet, it counts only with `random` in the last head");
    return "0";
  }
  const Index step = std::lcm(body_.size_step(), net_.integer("resize_step", 32));
  if (step == 0 ||
      std::min(net_.integer("width", {}), net_.integer("height", {})) < kLeastSteps * step) {
    omissions_.add(last, "random",
                   "training varies the input's size only if each side is a multiple of the net's "
                   "strides, and 8 steps or more");
  } else if (range != 1) {
    omissions_.add(last, "random",
                   "training takes sizes up to three `size_step`s either way, whatever its value");
  }
  if (step == 0) return "0";
  return fmt::format("\"${{{0} * (2 * size // (size + {1})) * (2 * height // (height + {1}))}}\"",
                     step, kLeastSteps * step);
}

// Darknet multiplies or divides by up to a factor, and its hue is a share of OpenCV's 180 levels.
std::string Detector::augmentation() const {
  std::string options =
      fmt::format("flip: {} colour_prob: 1 hue: {:g}", net_.integer("flip", 1, 0) > 0,
                  180 * std::min(net_.amount("hue", 0), 1.0));
  for (const char* key : {"saturation", "exposure"}) {
    const double factor = net_.amount(key, 1);
    if (factor < 0.01 || factor > 100) throw net_.wrong_value(key, "a factor near 1, such as 1.5");
    options += fmt::format("\n               least_{0}: {1:g} most_{0}: {2:g}", key,
                           std::min(factor, 1 / factor), std::max(factor, 1 / factor));
  }
  return options;
}

std::string Detector::head_layer(bool is_loss, const std::string& options) const {
  return fmt::format(
      R"(layer {{
  name: "{0}" type: "{1}" top: "{0}" include {{ phase: {2} }}
  bottom: ["{3}"{4}]
  yolo_param {{
    classes: "${{classes}}"{5}
    anchor: [{6:g}]
{7}  }}
}}
)",
      is_loss ? "loss" : "detection_out", is_loss ? "YoloLoss" : "YoloOutput",
      is_loss ? "TRAIN" : "TEST", fmt::join(blobs_, "\", \""), is_loss ? ", \"label\"" : "",
      heads_[0]->type() == "region" ? " softmax: true" : "", fmt::join(anchors_, ", "), options);
}

std::string Detector::text() {
  if (!faults_.empty()) throw Error(faults_);
  const int width = net_.integer("width", {});
  const int height = net_.integer("height", {});
  const std::string step = size_step();
  return fmt::format(
      R"(import: "../blocks/darknet.prototxt"
{}
var {{
  classes: {}
  train_data: ""
  test_data: ""
  label_map: ""
  batch: 8
  test_batch: 1
  size: {}
  height: {}
  size_step: {}
  resize_mode: "{}"
  mosaic: {}
  epsilon: 1e-5
}}

layer {{ name: "data" type: "YoloPictures" top: "data" top: "label"
        with {{ rows: "${{height}}" grey: {} {} }} }}

{}
{}{}layer {{ name: "detection_eval" type: "${{score}}" bottom: ["detection_out", "label"] }}
)",
      body_.imports(), heads_[0]->integer("classes", 20), width,
      height == width ? "\"${size}\"" : std::to_string(height), step,
      net_.is_on("letter_box") ? "FIT_LARGE_SIZE_AND_PAD" : "WARP", net_.is_on("mosaic") ? 0.5 : 0,
      net_.integer("channels", 3) == 1, augmentation(), body_.text(), head_layer(true, loss_heads_),
      head_layer(false, output_heads_ + nms()));
}

}  // namespace lungo::darknet
