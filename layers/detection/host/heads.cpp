#include "layers/detection/heads.hpp"

#include <fmt/core.h>

#include <climits>

#include "base/text.hpp"

namespace lungo {
namespace {

BoxCode code_named(const std::string& name) {
  if (name == "CENTER_SIZE") return BoxCode::kCentreSize;
  return name == "CORNER_SIZE" ? BoxCode::kCornerSize : BoxCode::kCorner;
}

Tensor if_given(std::span<const Tensor> inputs, std::size_t index) {
  return index < inputs.size() ? inputs[index] : Tensor{};
}

}  // namespace

Index class_count_in(const Params& params) {
  const auto classes = params.get<int>("num_classes");
  if (classes < 1) {
    throw Error(params.where("num_classes"), "it needs a `num_classes` of 1 or more",
                "count the background too: 21 for Pascal VOC's 20 classes");
  }
  return classes;
}

Nms nms_in(const Params& params) {
  const Nms rule{params.get<float>("nms_threshold"),
                 params.has("top_k") ? params.get<Index>("top_k") : kNoLimit,
                 params.get<float>("eta")};
  if (!(rule.threshold >= 0)) {
    throw Error(params.where("nms_threshold"),
                fmt::format("its `nms_threshold` is {}", rule.threshold),
                "give an overlap from 0 to 1, such as 0.45");
  }
  if (!(rule.eta > 0 && rule.eta <= 1)) {
    throw Error(params.where("eta"), fmt::format("its `eta` is {}", rule.eta),
                "give one above 0 and up to 1, or leave it out");
  }
  return rule;
}

HeadOptions::HeadOptions(const Params& params, const char* variance_field, int first_extra)
    : params_(params), first_extra_(first_extra) {
  plain_.classes = class_count_in(params);
  plain_.slots = params.get<bool>("share_location") ? 1 : plain_.classes;
  plain_.code = code_named(params.get<std::string>("code_type"));
  plain_.variance_in_target = params.get<bool>(variance_field);
  plain_.least_objectness = params.get<float>("objectness_score");
}

Heads HeadOptions::fit(std::span<const Shape> inputs) const {
  const Shape& priors = inputs[2];
  if (priors.rank() < 3 || priors[0] < 1 || priors[1] != 2 || priors.count(2) % 4 != 0 ||
      priors.count(2) > INT_MAX) {
    throw Error(fmt::format("its third bottom must hold priors, but has shape {}", priors.str()),
                "give it the tops of the PriorBox layers, joined by a Concat with `axis: 2`");
  }
  Heads heads = plain_;
  heads.images = inputs[0].rank() > 0 ? inputs[0][0] : 0;
  heads.priors = priors.count(2) / 4;
  const auto require = [&](std::size_t input, const char* what, Index each) {
    if (input >= inputs.size()) return;
    const Shape& shape = inputs[input];
    if (shape.rank() > 1 && shape[0] == heads.images && shape.count(1) == heads.priors * each)
      return;
    throw Error(
        params_.where(input == 1 ? "num_classes" : "share_location"),
        fmt::format("{} need {} {} each, which makes shape {}x{}, but bottom {} has {}",
                    counted(heads.priors, "prior"), each, what, heads.images, heads.priors * each,
                    input + 1, shape.str()),
        fmt::format("give each head a `num_output` of {} times its priors in a cell", each));
  };
  require(0, "offsets", 4 * heads.slots);
  require(1, "scores", heads.classes);
  require(first_extra_, "objectness scores", 2);
  require(first_extra_ + 1, "refining offsets", 4);
  return heads;
}

Heads HeadOptions::on_device(std::span<const Tensor> inputs) const {
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape);
  Heads heads = fit(shapes);
  heads.offsets = inputs[0].data;
  heads.scores = inputs[1].data;
  heads.prior_values = inputs[2].data;
  heads.objectness = if_given(inputs, first_extra_).data;
  heads.refinements = if_given(inputs, first_extra_ + 1).data;
  return heads;
}

HostHeads::HostHeads(Device& device, const HeadOptions& options, std::span<const Tensor> inputs)
    : offsets_(device, inputs[0]),
      scores_(device, inputs[1]),
      priors_(device, inputs[2]),
      objectness_(device, if_given(inputs, options.first_extra_)),
      refinements_(device, if_given(inputs, options.first_extra_ + 1)),
      heads_(options.on_device(inputs)) {
  heads_.offsets = offsets_.data();
  heads_.scores = scores_.data();
  heads_.prior_values = priors_.data();
  heads_.objectness = objectness_.data();
  heads_.refinements = refinements_.data();
}

}  // namespace lungo
