// The best boxes of a region proposal net (Ren et al., 2015) over a feature pyramid.
#include "boxes/nms.hpp"
#include "layers/regions/filled_top.hpp"
#include "layers/regions/region_coding.hpp"

namespace lungo {
namespace {

// Where each level starts among the anchors, and where the last ends.
Ints level_bounds(const std::vector<float>& anchors) {
  const Index count = std::ssize(anchors) / AnchorRow::kValues;
  const auto level = [&](Index i) { return anchors[i * AnchorRow::kValues]; };
  Ints bounds = {0};
  for (Index i = 1; i <= count; ++i) {
    if (i == count || level(i) != level(i - 1)) bounds.push_back(i);
  }
  return bounds;
}

// Images x levels x `each`. A level with fewer anchors is filled up.
Highest highest_by_level(const Wire& scores, const Ints& bounds, Index each) {
  Builder& b = *scores.builder;
  std::vector<Wire> values;
  std::vector<Wire> places;
  for (std::size_t level = 0; level + 1 < bounds.size(); ++level) {
    const Index count = std::min(each, bounds[level + 1] - bounds[level]);
    const Highest best = highest(slice(scores, 2, bounds[level], bounds[level + 1]), count);
    values.push_back(pad(best.values, 3, 2, each - count, b.scalar(deploy::kDropped)));
    places.push_back(pad(best.places + b.index(bounds[level]), 3, 2, each - count, b.index(0)));
  }
  return {concat(values, 1), concat(places, 1)};
}

class RegionProposals : public Layer {
 public:
  explicit RegionProposals(const LayerSpec& spec) {
    const Params params = spec.params.child("region_proposals_param");
    top_k_ = positive_count(params, "top_k");
    nms_ = {.threshold = ratio_in(params, "nms_threshold"),
            .most_kept = positive_count(params, "keep_top_k")};
  }

  void declare(Declaration& d) const override {
    const Index anchors = row_count(d, kAnchorRows, AnchorRow::kValues, "anchors");
    const Index images = row_count(d, kInfo, InfoRow::kValues, "the images' sizes");
    const Index all = Shape{images, anchors}.count();
    require_count(d, kScores, all, "a score for each anchor of each image");
    require_count(d, kOffsets, 4 * all, "4 offsets for each anchor of each image");
    d.outputs.push_back({{images * std::min(anchors, nms_.most_kept), RoiRow::kValues}, true});
    declare_host_work(d, {kScores, kOffsets, kAnchorRows, kInfo});
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const HostInput scores(c.device, c.inputs[kScores]);
    const HostInput offsets(c.device, c.inputs[kOffsets]);
    const HostInput anchor_rows(c.device, c.inputs[kAnchorRows]);
    const HostInput info(c.device, c.inputs[kInfo]);
    const std::span<const AnchorRow> anchors = anchor_rows.rows<AnchorRow>();

    std::vector<std::vector<ScoredBox>> images(info.rows<InfoRow>().size());
    for_each_on_host(c.device, std::ssize(images), [&](Index image) {
      const Index first = image * std::ssize(anchors);
      const InfoRow& size = info.rows<InfoRow>()[image];
      std::vector<ScoredBox> boxes = best_of_each_level(anchors, scores.data() + first);
      for (ScoredBox& one : boxes) {
        one.box = decode_region(anchors[one.index].box, kAnchorVariances,
                                offsets.data() + 4 * (first + one.index))
                      .clipped(size.width, size.height);
      }
      std::erase_if(
          boxes, [](const ScoredBox& one) { return !has_sides_of(one.box, kLeastProposalSide); });
      images[image] = suppress(std::move(boxes), nms_);
      keep_highest(images[image], nms_.most_kept);
    });

    std::vector<RoiRow> rois;
    for (std::size_t image = 0; image < images.size(); ++image) {
      for (const ScoredBox& one : images[image])
        rois.push_back({static_cast<float>(image), one.box});
    }
    fill_top(c, 0, rois);
  }

  void to_onnx(const Translation& t) const {
    const std::vector<float>* known = t.constant_bottom(kAnchorRows);
    if (known == nullptr) t.refuse("its anchors must come straight from an Anchors layer");
    const Ints bounds = level_bounds(*known);
    const Index anchors = bounds.back();
    const Index levels = std::ssize(bounds) - 1;
    const Index each = std::min(top_k_, anchors);

    const Highest best =
        highest_by_level(reshape(t.bottom(kScores), {-1, 1, anchors}), bounds, each);
    const Wire offsets =
        take(reshape(t.bottom(kOffsets), {-1, anchors, 4}), reshape(best.places, {0, -1}));
    const Wire from =
        op("Gather", {slice(t.bottom(kAnchorRows), 1, 1, AnchorRow::kValues), best.places});
    const Wire boxes = decode_regions(from, kAnchorVariances,
                                      reshape(offsets, {0, levels, each, 4}), t.bottom(kInfo));
    const Wire scores =
        where(at_least(least_side(boxes), kLeastProposalSide), best.values, deploy::kDropped);
    const deploy::Survivors kept = deploy::suppress(
        {scores, boxes, false, levels * each}, deploy::kDropped, nms_.threshold, nms_.most_kept);
    t.give(listed(kept.boxes, kept.scores, 4));
  }

 private:
  enum Bottom { kScores, kOffsets, kAnchorRows, kInfo };

  std::vector<ScoredBox> best_of_each_level(std::span<const AnchorRow> anchors,
                                            const float* scores) const {
    std::vector<ScoredBox> best;
    std::vector<ScoredBox> level;
    for (int i = 0, number = 0; i < std::ssize(anchors); ++i) {
      if (!std::isnan(scores[i])) level.push_back({scores[i], number, i});
      if (i + 1 < std::ssize(anchors) && anchors[i + 1].level == anchors[i].level) continue;
      keep_highest(level, top_k_);
      best.insert(best.end(), level.begin(), level.end());
      level.clear();
      ++number;
    }
    return best;
  }

  Index top_k_ = 0;
  Nms nms_;
};

const RegisterLayer<RegionProposals> kRegionProposals(
    {.name = "RegionProposals",
     .summary = "From scores, offsets, anchors and `im_info`: the best RoIs of each image, as "
                "rows of image and box in pixels.",
     .inputs = {4},
     .options = {"region_proposals_param"},
     .schema = R"(
  optional uint32 top_k = 1 [default = 1000];  // The most of each feature map, before NMS.
  optional uint32 keep_top_k = 2 [default = 1000];  // The most of each image, after NMS.
  optional float nms_threshold = 3 [default = 0.7];  // The IoU above which NMS drops a box.)",
     .wire_number = 7036,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("limited", "top_k: 2 keep_top_k: 5",
             {separated({4, 40}), normal({4, 160}), some_rois(), labels({4, 3}, 9)});
     }});

}  // namespace
}  // namespace lungo
