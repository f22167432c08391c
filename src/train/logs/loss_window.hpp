// The losses of the last few iterations. They stay on the device until they are shown.
#pragma once

#include "device/backend.hpp"

namespace lungo {

class LossWindow {
 public:
  /// It remembers this many, however few it averages.
  static constexpr Index kRemembered = 100;

  LossWindow(Backend& device, Index averaged);

  /// Forgets the oldest loss if the window is full, and returns the zeroed place of the next.
  float* begin_iteration();
  const float* latest() const { return ring_.get() + (seen_ - 1) % length_; }

  /// All of them, oldest first, as `restore` takes them.
  std::vector<float> remembered() const { return last(length_); }
  /// The finite ones of those that it averages.
  std::vector<float> losses() const;
  /// Of the finite ones. If there are none, the latest loss.
  float mean_of_last(Index count) const;
  float mean() const { return mean_of_last(averaged_); }
  void restore(const std::vector<float>& losses);

 private:
  std::vector<float> last(Index count) const;

  Backend& device_;
  Index averaged_;
  Index length_;
  Index seen_ = 0;
  Memory ring_;
};

}  // namespace lungo
