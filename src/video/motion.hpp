// Where a box will be: a Kalman filter of constant velocity for its centre and for its size.
#pragma once

#include <array>

#include "boxes/box.hpp"

namespace lungo::video {

/// Its noise is in proportion to the box's size, as in DeepSORT (Wojke et al., 2017).
class Motion {
 public:
  explicit Motion(const Box& first) {
    const std::array<float, 4> values = values_of(first);
    for (int i = 0; i < 4; ++i) {
      const float size = values[2 + i % 2];
      axes_[i] = {values[i], 0, squared(2 * kPlaceNoise * size), 0,
                  squared(10 * kSpeedNoise * size)};
    }
  }

  Box box() const {
    return Box::around(axes_[0].value, axes_[1].value, axes_[2].value, axes_[3].value);
  }

  /// By one frame. A box that is not seen keeps its size, or it would soon vanish or fill the
  /// image.
  void advance(bool is_seen) {
    for (int i = 0; i < 4; ++i) {
      Axis& axis = axes_[i];
      if (!is_seen && i >= 2) axis.speed = 0;
      axis.value += axis.speed;
      axis.variance +=
          2 * axis.covariance + axis.speed_variance + squared(kPlaceNoise * size_along(i));
      axis.covariance += axis.speed_variance;
      axis.speed_variance += squared(kSpeedNoise * size_along(i));
    }
  }

  /// What is seen is taken to be `doubt` times as far off as usual.
  void correct(const Box& seen, float doubt) {
    const std::array<float, 4> values = values_of(seen);
    for (int i = 0; i < 4; ++i) {
      Axis& axis = axes_[i];
      const float spread = axis.variance + squared(doubt * kPlaceNoise * size_along(i));
      const float gain = axis.variance / spread;
      const float speed_gain = axis.covariance / spread;
      const float surprise = values[i] - axis.value;
      axis = {axis.value + gain * surprise, axis.speed + speed_gain * surprise,
              (1 - gain) * axis.variance, (1 - gain) * axis.covariance,
              axis.speed_variance - speed_gain * axis.covariance};
    }
  }

 private:
  static constexpr float kPlaceNoise = 1.F / 20;
  static constexpr float kSpeedNoise = 1.F / 160;

  // The four are independent, so none needs a matrix.
  struct Axis {
    float value, speed, variance, covariance, speed_variance;
  };

  static float squared(float value) { return value * value; }
  static std::array<float, 4> values_of(const Box& box) {
    return {box.centre_x(), box.centre_y(), box.width(), box.height()};
  }
  float size_along(int i) const { return std::max(axes_[2 + i % 2].value, 1.F); }

  std::array<Axis, 4> axes_{};
};

}  // namespace lungo::video
