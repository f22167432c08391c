// Which of an image's anchors or RoIs are trained on, and for which objects.
#pragma once

#include "boxes/detections.hpp"
#include "boxes/matching.hpp"
#include "layers/detection/ground_truth_rows.hpp"
#include "layers/regions/rois.hpp"

namespace lungo {

/// A candidate's role is the row of its object in the labels, or one of these.
constexpr int kBackground = -1;
constexpr int kLeftOut = -2;

/// The labelled boxes of a batch, in pixels of the net's input.
struct RegionObjects {
  RegionObjects(const Tensor& labels, const Shape& input)
      : rows(items_in<GroundTruthRow>(labels)),
        count(labels.count() / GroundTruthRow::kValues),
        width(static_cast<float>(input[3])),
        height(static_cast<float>(input[2])) {}

  constexpr bool is_of(Index row, Index image) const {
    return rows[row].image == static_cast<float>(image) && rows[row].label >= 1 &&
           !rows[row].box.empty();
  }
  constexpr bool is_crowd(Index row) const { return rows[row].difficult == GroundTruthRow::kCrowd; }
  constexpr Box box(Index row) const { return rows[row].box.scaled(width, height); }

  const GroundTruthRow* rows;
  Index count;
  float width;
  float height;
};

/// A plain value, for kernels.
class RegionSampler {
 public:
  /// Which candidates of one image have been drawn.
  struct Sample {
    // Each candidate draws a number, and the highest win.
    constexpr RankKey key(Index i) const {
      return (random.bits(i) >> 33 | 1) << 32 | ~static_cast<std::uint32_t>(i);
    }
    constexpr bool has_positive(Index i) const { return roles[i] >= 0 && key(i) >= least_positive; }
    constexpr bool has_negative(Index i) const {
      return roles[i] == kBackground && key(i) >= least_negative;
    }

    const int* roles;
    Random random;
    RankKey least_positive = 0;
    RankKey least_negative = 0;
  };

  explicit RegionSampler(const Params& params)
      : samples_(positive_count(params, "samples")),
        positives_(whole_within(
            static_cast<float>(samples_) * ratio_in(params, "positive_fraction"), samples_)),
        positive_overlap_(ratio_in(params, "positive_overlap")),
        negative_overlap_(ratio_in(params, "negative_overlap")) {
    if (negative_overlap_ > positive_overlap_) {
      throw Error(params.where("negative_overlap"),
                  "its `negative_overlap` is above its `positive_overlap`", "lower it");
    }
    if (positives_ == 0) {
      throw Error(params.where("samples"), "none of its `samples` could be an object",
                  "raise `samples` or `positive_fraction`");
    }
  }

  constexpr Index most_samples() const { return samples_; }
  constexpr Index most_positives() const { return positives_; }

  /// A candidate that lies mostly in a crowd is never background. If each row's `best_overlaps` are
  /// given, an object's best candidates count however little they overlap it.
  constexpr int role_of(const Box& box, Index image, const RegionObjects& objects,
                        const float* best_overlaps) const {
    // Ties are common, since many anchors hold a small object whole, and all of them count. Labels
    // come as fractions of the input, and their rounding must not break one.
    constexpr float kAsGood = 1 - 1e-5F;
    Candidate own{box};
    bool is_best = false;
    bool in_crowd = false;
    for (int row = 0; row < objects.count; ++row) {
      if (!objects.is_of(row, image)) continue;
      if (objects.is_crowd(row)) {
        in_crowd |= coverage(box, objects.box(row)) > 0.5F;
      } else if (const float overlap = own.meet(row, objects.box(row)); overlap > 0) {
        is_best |= best_overlaps != nullptr && overlap >= kAsGood * best_overlaps[row];
      }
    }
    if (own.object != kUnmatched && (is_best || own.overlap >= positive_overlap_))
      return own.object;
    return own.overlap < negative_overlap_ && !in_crowd ? kBackground : kLeftOut;
  }

  LUNGO_KERNEL Sample draw(const Block& block, const int* roles, Index count, Random random) const {
    Sample sample{roles, random};
    sample.least_positive =
        block.top_k(count, positives_, [&](Index i) { return roles[i] >= 0 ? sample.key(i) : 0; });
    int drawn = 0;
    for (const Index i : block.share(count)) drawn += sample.has_positive(i) ? 1 : 0;
    sample.least_negative = block.top_k(count, samples_ - block.scan(drawn).total, [&](Index i) {
      return roles[i] == kBackground ? sample.key(i) : 0;
    });
    return sample;
  }

 private:
  Index samples_;
  Index positives_;
  float positive_overlap_;
  float negative_overlap_;
};

enum TargetBottom { kCandidateRows, kLabelRows, kNetInput };

/// Returns the number of images.
inline Index check_labels_and_input(const Declaration& d) {
  require_rows(d.inputs[kLabelRows], kLabelRows, GroundTruthRow::kValues, "labelled boxes");
  return images_at(d, kNetInput)[0];
}

/// For test cases. One row in 32 is an object of class 1 that fills one of the first two images.
inline Draw some_truths() {
  return labels({1, 1, 200, 8}, 2);
}

}  // namespace lungo
