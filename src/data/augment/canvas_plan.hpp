// The sizes that batches come in. They are few, because a device prepares its convolutions anew
// for each, and the largest is known before the first step.
#pragma once

#include <array>
#include <span>

#include "data/augment/augmenter.hpp"

namespace lungo::augment {

class CanvasPlan {
 public:
  /// `images` has the size of each record, if the augmenter follows images. Shuffled batches
  /// then hold either wide images or tall ones.
  CanvasPlan(const Augmenter& augmenter, std::vector<Size> images, Index batch_size, bool shuffled);

  /// Every canvas fits in this one, perhaps after a quarter turn.
  Size largest() const { return largest_; }
  bool varies() const { return varies_; }
  /// How many different ones its images ask for.
  Index count() const { return count_; }
  Canvas canvas_for(std::span<const Index> records, Random random) const;

  bool groups_by_aspect() const { return grouped_; }
  /// For a plan that groups. The last batch of a group is filled up from its first.
  Index record_at(Index position, Random order) const;

 private:
  Size needed_by(std::span<const Index> records, const Resize* resize) const;
  Size rounded(Size needed) const;
  void plan_for_images(const std::vector<const Resize*>& resizes, bool shuffled);

  const Augmenter& augmenter_;
  std::vector<Size> images_;
  Index batch_size_;
  Size largest_;
  Index count_ = 1;
  bool varies_ = false;
  bool grouped_ = false;
  std::vector<int> short_sides_;  // The lengths that a side is rounded up to, in rising order.
  std::vector<int> long_sides_;
  std::array<std::vector<Index>, 2> groups_;  // The wide records, and the tall.
};

}  // namespace lungo::augment
