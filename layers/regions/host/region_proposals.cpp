// The best boxes of a region proposal net (Ren et al., 2015) over a feature pyramid.
#include "boxes/nms.hpp"
#include "layers/regions/filled_top.hpp"
#include "layers/regions/region_coding.hpp"
#include "layers/regions/rois.hpp"

namespace lungo {
namespace {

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
     .options = {"region_proposals_param"}});

}  // namespace
}  // namespace lungo
