#include "data/augment/canvas_plan.hpp"

#include <algorithm>
#include <set>

#include "data/permutation.hpp"

namespace lungo::augment {
namespace {

constexpr Index kShortSteps = 2;
constexpr Index kLongSteps = 4;

// At most `steps` of the lengths, which divide them into equal shares. The last is the longest.
std::vector<int> ladder(std::vector<int> lengths, Index steps) {
  std::sort(lengths.begin(), lengths.end());
  std::vector<int> rungs;
  for (Index step = 1; step <= steps; ++step)
    rungs.push_back(lengths[divide_up(step * std::ssize(lengths), steps) - 1]);
  rungs.erase(std::unique(rungs.begin(), rungs.end()), rungs.end());
  return rungs;
}

// An image that is longer than the last is shrunk to fit.
int rounded_up(int length, const std::vector<int>& rungs) {
  return *std::lower_bound(rungs.begin(), rungs.end() - 1, length);
}

}  // namespace

CanvasPlan::CanvasPlan(const Augmenter& augmenter, std::vector<Size> images, Index batch_size,
                       bool shuffled)
    : augmenter_(augmenter), images_(std::move(images)), batch_size_(batch_size) {
  std::vector<const Resize*> resizes;
  for (const Resize& resize : augmenter_.options().resizes) resizes.push_back(&resize);
  if (resizes.empty()) resizes.push_back(nullptr);

  std::set<std::pair<int, int>> sizes;
  if (augmenter.follows_images()) {
    plan_for_images(resizes, shuffled);
    for (Index record = 0; record < std::ssize(images_); ++record) {
      for (const Resize* resize : resizes) {
        const Size size = rounded(needed_by({&record, 1}, resize));
        sizes.emplace(size.width, size.height);
      }
    }
  } else {
    for (const Resize* resize : resizes) {
      const Size size = augmenter.canvas_for({}, resize).size;
      largest_ = {std::max(largest_.width, size.width), std::max(largest_.height, size.height)};
      sizes.emplace(size.width, size.height);
    }
    varies_ = sizes.size() > 1;
  }
  count_ = std::ssize(sizes);
}

void CanvasPlan::plan_for_images(const std::vector<const Resize*>& resizes, bool shuffled) {
  std::vector<int> short_sides;
  std::vector<int> long_sides;
  const Size first = augmenter_.canvas_for(images_[0], resizes[0]).size;
  std::array<bool, 2> has_shape = {};
  for (Index record = 0; record < std::ssize(images_); ++record) {
    groups_[images_[record].height > images_[record].width ? 1 : 0].push_back(record);
    for (const Resize* resize : resizes) {
      const Size size = augmenter_.canvas_for(images_[record], resize).size;
      short_sides.push_back(std::min(size.width, size.height));
      long_sides.push_back(std::max(size.width, size.height));
      if (size.width != size.height) has_shape[size.height > size.width ? 1 : 0] = true;
      varies_ |= size != first;
    }
  }
  short_sides_ = ladder(std::move(short_sides), kShortSteps);
  long_sides_ = ladder(std::move(long_sides), kLongSteps);

  // Only a square target is sure to leave a wide image wide.
  const bool keeps_shape = std::all_of(resizes.begin(), resizes.end(), [](const Resize* resize) {
    return resize == nullptr || resize->width == resize->height;
  });
  const bool mixed = has_shape[0] && has_shape[1] && batch_size_ > 1;
  const bool fill_batches = std::min(std::ssize(groups_[0]), std::ssize(groups_[1])) >= batch_size_;
  grouped_ = mixed && fill_batches && shuffled && augmenter_.options().training && keeps_shape;
  if (mixed && !grouped_ && long_sides_.back() > short_sides_.back())
    short_sides_.push_back(long_sides_.back());
  largest_ = {long_sides_.back(), short_sides_.back()};
  if (!has_shape[0]) std::swap(largest_.width, largest_.height);
}

Size CanvasPlan::needed_by(std::span<const Index> records, const Resize* resize) const {
  Size needed;
  for (const Index record : records) {
    const Size size = augmenter_.canvas_for(images_[record], resize).size;
    needed = {std::max(needed.width, size.width), std::max(needed.height, size.height)};
  }
  return needed;
}

Canvas CanvasPlan::canvas_for(std::span<const Index> records, Random random) const {
  const Resize* resize = augmenter_.choose_resize(random);
  if (!augmenter_.follows_images()) return augmenter_.canvas_for({}, resize);
  return {resize, rounded(needed_by(records, resize))};
}

Size CanvasPlan::rounded(Size needed) const {
  // An image that is tested alone is padded as it is in prediction.
  if (batch_size_ == 1 && !augmenter_.options().training) return needed;
  if (needed.height > needed.width)
    return {rounded_up(needed.width, short_sides_), rounded_up(needed.height, long_sides_)};
  return {rounded_up(needed.width, long_sides_), rounded_up(needed.height, short_sides_)};
}

Index CanvasPlan::record_at(Index position, Random order) const {
  const Index wide_batches = divide_up(std::ssize(groups_[0]), batch_size_);
  const Index batches = wide_batches + divide_up(std::ssize(groups_[1]), batch_size_);
  const Index batch = position / batch_size_;
  const Random epoch = order.fork(batch / batches);
  const Index chosen = permuted(batch % batches, batches, epoch);
  const int group = chosen < wide_batches ? 0 : 1;
  const Index size = std::ssize(groups_[group]);
  const Index place = (chosen - group * wide_batches) * batch_size_ + position % batch_size_;
  return groups_[group][permuted(place % size, size, epoch.fork(group))];
}

}  // namespace lungo::augment
