// The best boxes of a region proposal net (Ren et al., 2015) over a feature pyramid.
#include "boxes/block_nms.hpp"
#include "layers/regions/packed_rows.hpp"
#include "layers/regions/region_coding.hpp"

namespace lungo {
namespace {

// Only the device knows how many levels there are. So many blocks share those of an image.
constexpr Index kBlocksForLevels = 8;

struct Proposing {
  // Of an anchor, in an image.
  LUNGO_KERNEL Box box(Index image, Index anchor) const {
    return decode_region(anchors[anchor].box, variances, offsets + 4 * (image * count + anchor))
        .clipped(info[image].width, info[image].height);
  }
  constexpr Index levels() const { return starts[count + 1]; }

  const float* scores;
  const float* offsets;
  const AnchorRow* anchors;
  const InfoRow* info;
  Index count;  // Of the anchors.
  Index top_k;
  Nms nms;
  Offsets variances;

  int* starts;  // Of each level and of what follows, and in the last place the number of levels.
  // These have room for each anchor of each image. A level uses the start of its own anchors'.
  RankKey* unranked;
  RankKey* ranked;
  Box* kept_boxes;
  RankKey* kept;  // Which ends at a key of 0, unless it fills all that a level may keep.
  PackedRows rows;
};

LUNGO_KERNEL void find_levels(const Block& block, Index /*only*/, const Proposing& p) {
  const Index levels = block.compact(
      p.count, [&](Index i) { return i == 0 || p.anchors[i].level != p.anchors[i - 1].level; },
      [&](Index i, Index level) { p.starts[level] = static_cast<int>(i); });
  if (!block.leads()) return;
  p.starts[levels] = static_cast<int>(p.count);
  p.starts[p.count + 1] = static_cast<int>(levels);
}

LUNGO_KERNEL void propose_in_levels(const Block& block, Index task, const Proposing& p) {
  const Index image = task / kBlocksForLevels;
  for (Index level = task % kBlocksForLevels; level < p.levels(); level += kBlocksForLevels) {
    const Index start = p.starts[level];
    const Index anchors = p.starts[level + 1] - start;
    const Index first = image * p.count + start;
    const auto key_of = [&](Index i) {
      const float score = p.scores[first + i];
      return score == score ? rank_key(score, start + i) : 0;
    };
    const RankKey* ranked = p.ranked + first;
    const auto box_of = [&](Index i) {
      const Box box = p.box(image, index_in(ranked[i]));
      return has_sides_of(box, kLeastProposalSide) ? std::optional(box) : std::optional<Box>();
    };
    for (const Index i : block.share(std::min(anchors, p.top_k))) p.kept[first + i] = 0;
    const Index best =
        block.rank_best(anchors, p.top_k, key_of, p.unranked + first, p.ranked + first);
    suppress(block, best, p.nms, box_of, p.kept_boxes + first,
             [&](Index i, Index place) { p.kept[first + place] = ranked[i]; });
  }
}

LUNGO_KERNEL void rank_proposals(const Block& block, Index image, const Proposing& p) {
  const Index first = image * p.count;
  const Index each = std::min(p.top_k, p.count);
  const auto key_of = [&](Index i) {
    const Index place = p.starts[i / each] + i % each;
    return place < p.starts[i / each + 1] ? p.kept[first + place] : 0;
  };
  const Index found =
      block.rank_best(p.levels() * each, p.rows.room, key_of, p.unranked + first, p.ranked + first);
  if (block.leads()) p.rows.counts[image] = static_cast<float>(found);
}

LUNGO_KERNEL void write_proposal(Index image, Index i, const Proposing& p, RoiRow* rois) {
  RoiRow roi;
  if (p.rows.has(image, i))
    roi = {static_cast<float>(image), p.box(image, index_in(p.ranked[image * p.count + i]))};
  rois[p.rows.place_of(image, i)] = roi;
}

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
    may_pad_ = params.get<bool>("may_pad");
  }

  void declare(Declaration& d) const override {
    const Index anchors = row_count(d, kAnchorRows, AnchorRow::kValues, "anchors");
    const Index images = row_count(d, kInfo, InfoRow::kValues, "the images' sizes");
    const Index all = Shape{images, anchors}.count();
    require_count(d, kScores, all, "a score for each anchor of each image");
    require_count(d, kOffsets, 4 * all, "4 offsets for each anchor of each image");
    d.outputs.push_back({{images * std::min(anchors, nms_.most_kept), RoiRow::kValues}, true});
    d.host_values = may_pad_ ? 0 : images;
    declare_no_gradients(d);
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    const Index all = r.inputs[kScores].count();
    r.forward_scratch = {floats_of<int>(r.inputs[kAnchorRows].count() / AnchorRow::kValues + 2),
                         floats_of<RankKey>(all),
                         floats_of<RankKey>(all),
                         floats_of<Box>(all),
                         floats_of<RankKey>(all),
                         r.inputs[kInfo].count() / InfoRow::kValues};
  }

  void forward(const Context& c) const override {
    const Index anchors = c.inputs[kAnchorRows].count() / AnchorRow::kValues;
    const Index images = c.inputs[kInfo].count() / InfoRow::kValues;
    const Proposing p{c.inputs[kScores].data,
                      c.inputs[kOffsets].data,
                      items_in<AnchorRow>(c.inputs[kAnchorRows]),
                      items_in<InfoRow>(c.inputs[kInfo]),
                      anchors,
                      top_k_,
                      nms_,
                      kAnchorVariances,
                      items_in<int>(c.scratch[0]),
                      items_in<RankKey>(c.scratch[1]),
                      items_in<RankKey>(c.scratch[2]),
                      items_in<Box>(c.scratch[3]),
                      items_in<RankKey>(c.scratch[4]),
                      {c.scratch[5].data, images, std::min(anchors, nms_.most_kept)}};
    parallel_for<find_levels>(c.device, Blocks{1}, p);
    parallel_for<propose_in_levels>(c.device, Blocks{images * kBlocksForLevels}, p);
    parallel_for<rank_proposals>(c.device, Blocks{images}, p);
    parallel_for<write_proposal>(c.device, Grid{images, p.rows.room}, p,
                                 items_in<RoiRow>(c.outputs[0]));
    p.rows.trim(c, 0, 1, may_pad_);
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

  Index top_k_ = 0;
  Nms nms_;
  bool may_pad_ = false;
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
  optional float nms_threshold = 3 [default = 0.7];  // The IoU above which NMS drops a box.
  // Spares a GPU the wait for the number of RoIs. There it then fills its top up with RoIs of no image.
  optional bool may_pad = 4 [default = false];)",
     .wire_number = 7036,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("limited", "top_k: 2 keep_top_k: 5",
             {separated({4, 40}), normal({4, 160}), some_rois(), labels({4, 3}, 9)});
     }});

}  // namespace
}  // namespace lungo
