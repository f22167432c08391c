// The proposals of the first Faster R-CNN, on one feature map. In its arithmetic a box's last
// corner is a pixel that belongs to it, so a side is one longer than the corners' difference.
#include <fmt/core.h>

#include "boxes/nms.hpp"
#include "layers/regions/filled_top.hpp"
#include "layers/regions/region_coding.hpp"

namespace lungo {
namespace {

constexpr Box with_far_corner_moved(const Box& box, float by) {
  return {box.xmin, box.ymin, box.xmax + by, box.ymax + by};
}

std::vector<Box> first_cell_anchors(const Params& params) {
  const auto base = static_cast<float>(positive_count(params, "base_size"));
  std::vector<Box> anchors;
  for (const float ratio : positive_numbers(params, "ratio", {0.5F, 1, 2})) {
    const float width = std::nearbyint(std::sqrt(base * base / ratio));
    const float height = std::nearbyint(width * ratio);
    for (const float scale : positive_numbers(params, "scale", {8, 16, 32}))
      anchors.push_back(Box::around(base / 2, base / 2, width * scale, height * scale));
  }
  return anchors;
}

class Proposal : public Layer {
 public:
  explicit Proposal(const LayerSpec& spec) : has_scores_(spec.outputs == 2) {
    const Params params = spec.params.child("proposal_param");
    anchors_ = first_cell_anchors(params);
    stride_ = positive_count(params, "feat_stride");
    least_side_ = static_cast<float>(params.get<Index>("min_size"));
    nms_ = {.threshold = ratio_in(params, "nms_thresh"),
            .top_k = positive_count(params, "pre_nms_topn"),
            .most_kept = positive_count(params, "post_nms_topn")};
  }

  void declare(Declaration& d) const override {
    const Shape& map = images_at(d, kOffsets);
    const Index all = Shape{map[0], std::ssize(anchors_), map[2], map[3]}.count();
    require_count(d, kScores, 2 * all,
                  "2 probabilities for each `ratio` and `scale` in each place");
    require_count(d, kOffsets, 4 * all, "4 offsets for each `ratio` and `scale` in each place");
    if (d.inputs[kInfo].count() < map[0] * InfoRow::kValues) {
      throw Error(fmt::format("bottom 3 must hold each image's height, width and scale, but has "
                              "shape {}",
                              d.inputs[kInfo].str()),
                  "give it `im_info`, with a row for each image");
    }
    const Index most = std::min(all, map[0] * nms_.most_kept);
    d.outputs.push_back({{most, RoiRow::kValues}, true});
    if (has_scores_) d.outputs.push_back({{most, 1}, true});
    declare_host_work(d, {kScores, kOffsets, kInfo});
  }

  void forward(const Context& c) const override {
    const HostInput scores(c.device, c.inputs[kScores]);
    const HostInput offsets(c.device, c.inputs[kOffsets]);
    const HostInput info(c.device, c.inputs[kInfo]);
    const Shape& map = c.inputs[kOffsets].shape;
    const Index each = map.count(1) / 4;
    std::vector<RoiRow> rois;
    std::vector<float> kept_scores;
    for (Index image = 0; image < map[0]; ++image) {
      const Index info_values = c.inputs[kInfo].count() / map[0];
      // The first half of an image's probabilities is the background's.
      for (const ScoredBox& one :
           suppress(candidates(map, scores.data() + (2 * image + 1) * each,
                               offsets.data() + 4 * image * each,
                               info.values().subspan(image * info_values, info_values)),
                    nms_)) {
        rois.push_back({static_cast<float>(image), with_far_corner_moved(one.box, -1)});
        kept_scores.push_back(one.score);
      }
    }
    fill_top(c, 0, rois);
    fill_top(c, 1, kept_scores);
  }

 private:
  enum Bottom { kScores, kOffsets, kInfo };

  // PVANet's `im_info` has a scale for each axis.
  std::vector<ScoredBox> candidates(const Shape& map, const float* scores, const float* offsets,
                                    std::span<const float> info) const {
    const float least_height = least_side_ * info[2];
    const float least_width = least_side_ * info[info.size() > InfoRow::kValues ? 3 : 2];
    const Index cells = map.count(2);
    std::vector<ScoredBox> boxes;
    for (Index cell = 0; cell < cells; ++cell) {
      const Index x = cell % map[3] * stride_;
      const Index y = cell / map[3] * stride_;
      for (Index anchor = 0; anchor < std::ssize(anchors_); ++anchor) {
        Offsets own;
        for (int k = 0; k < 4; ++k) own[k] = offsets[(4 * anchor + k) * cells + cell];
        const Box from = anchors_[anchor].shifted(static_cast<float>(x), static_cast<float>(y));
        const Box box = with_far_corner_moved(
            decode_box(BoxCode::kCentreSize, from, kAnchorVariances, own.data())
                .clipped(std::max(info[1] - 1, 0.0F), std::max(info[0] - 1, 0.0F)),
            1);
        const float score = scores[anchor * cells + cell];
        if (box.width() >= least_width && box.height() >= least_height && !std::isnan(score))
          boxes.push_back({score, 0, static_cast<int>(boxes.size()), box});
      }
    }
    return boxes;
  }

  bool has_scores_;
  std::vector<Box> anchors_;
  Index stride_ = 0;
  float least_side_ = 0;
  Nms nms_;
};

const RegisterLayer<Proposal> kProposal(
    {.name = "Proposal",
     .summary = "py-faster-rcnn's RoIs, and their scores, from one feature map's probabilities and "
                "offsets, and `im_info`.",
     .inputs = {3},
     .outputs = {1, 2},
     .options = {"proposal_param"},
     .schema = R"(
  optional uint32 feat_stride = 1 [default = 16];  // Pixels of the input to a cell.
  optional uint32 base_size = 2 [default = 16];  // An anchor's side before `scale`.
  optional uint32 min_size = 3 [default = 16];  // The least side, in the image's own pixels.
  repeated float ratio = 4;  // Height over width. By default 0.5, 1 and 2.
  repeated float scale = 5;  // Multiples of `base_size`. By default 8, 16 and 32.
  optional uint32 pre_nms_topn = 6 [default = 6000];  // The most of an image, before NMS.
  optional uint32 post_nms_topn = 7 [default = 300];  // The most of an image, after NMS.
  optional float nms_thresh = 8 [default = 0.7];  // The IoU above which NMS drops a box.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("small", "feat_stride: 2 base_size: 2 scale: [1, 2] min_size: 0",
             {separated({4, 12, 2, 3}), normal({4, 24, 2, 3}), labels({4, 3}, 9)}, 2);
     }});

}  // namespace
}  // namespace lungo
