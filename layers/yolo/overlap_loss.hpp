// Losses of one minus an IoU: GIoU (Rezatofighi et al., 2019), and DIoU and CIoU (Zheng et al.,
// 2020).
#pragma once

#include <array>
#include <cmath>
#include <string>

#include "boxes/box.hpp"
#include "lungo/host_device.hpp"

namespace lungo::yolo {

enum class BoxLoss { kOriginal, kIou, kGiou, kDiou, kCiou };

/// By its name in a schema.
inline BoxLoss box_loss_named(const std::string& name) {
  constexpr std::array kNames = {"ORIGINAL", "IOU", "GIOU", "DIOU", "CIOU"};
  return static_cast<BoxLoss>(std::find(kNames.begin(), kNames.end(), name) - kNames.begin());
}

/// A number with its derivatives by a box's centre, width and height. Arithmetic keeps them exact.
struct Sloped {
  float value = 0;
  std::array<float, 4> slopes{};

  /// `value` as a function of `a` and `b`, with its derivative by each.
  static constexpr Sloped of(float value, float by_a, const Sloped& a, float by_b,
                             const Sloped& b) {
    Sloped result{value};
    for (int i = 0; i < 4; ++i) result.slopes[i] = by_a * a.slopes[i] + by_b * b.slopes[i];
    return result;
  }
  constexpr Sloped operator+(const Sloped& b) const { return of(value + b.value, 1, *this, 1, b); }
  constexpr Sloped operator-(const Sloped& b) const { return of(value - b.value, 1, *this, -1, b); }
  constexpr Sloped operator*(const Sloped& b) const {
    return of(value * b.value, b.value, *this, value, b);
  }
  constexpr Sloped operator/(const Sloped& b) const {
    return of(value / b.value, 1 / b.value, *this, -value / b.value / b.value, b);
  }
  constexpr Sloped at_least(float limit) const { return value > limit ? *this : Sloped{limit}; }
  constexpr Sloped at_most(float limit) const { return value < limit ? *this : Sloped{limit}; }
};

/// `shape` is the predicted centre, width and height. Neither box may be empty.
LUNGO_KERNEL Sloped overlap_loss(BoxLoss kind, const std::array<float, 4>& shape,
                                 const Box& ground_truth) {
  const Sloped one{1};
  const Sloped tiny{1e-12F};
  const Sloped x{shape[0], {1, 0, 0, 0}};
  const Sloped y{shape[1], {0, 1, 0, 0}};
  const Sloped width{shape[2], {0, 0, 1, 0}};
  const Sloped height{shape[3], {0, 0, 0, 1}};
  const Sloped left = x - width * Sloped{0.5F};
  const Sloped right = x + width * Sloped{0.5F};
  const Sloped top = y - height * Sloped{0.5F};
  const Sloped bottom = y + height * Sloped{0.5F};

  const Sloped shared =
      (right.at_most(ground_truth.xmax) - left.at_least(ground_truth.xmin)).at_least(0) *
      (bottom.at_most(ground_truth.ymax) - top.at_least(ground_truth.ymin)).at_least(0);
  const Sloped either = width * height + Sloped{ground_truth.area()} - shared + tiny;
  const Sloped loss = one - shared / either;
  if (kind == BoxLoss::kIou) return loss;

  const Sloped hull_width = right.at_least(ground_truth.xmax) - left.at_most(ground_truth.xmin);
  const Sloped hull_height = bottom.at_least(ground_truth.ymax) - top.at_most(ground_truth.ymin);
  if (kind == BoxLoss::kGiou) return loss + one - either / (hull_width * hull_height + tiny);

  const Sloped across = x - Sloped{ground_truth.centre_x()};
  const Sloped down = y - Sloped{ground_truth.centre_y()};
  const Sloped distance = (across * across + down * down) /
                          (hull_width * hull_width + hull_height * hull_height + tiny);
  if (kind == BoxLoss::kDiou) return loss + distance;

  // As in the paper, the weight of the difference in shape counts as a constant.
  constexpr float kFourOverPiSquared = 0.40528473F;
  const float diagonal_squared = shape[2] * shape[2] + shape[3] * shape[3] + tiny.value;
  const Sloped turn = Sloped::of(
      std::atan2(shape[2], shape[3]) - std::atan2(ground_truth.width(), ground_truth.height()),
      shape[3] / diagonal_squared, width, -shape[2] / diagonal_squared, height);
  const Sloped difference = turn * turn * Sloped{kFourOverPiSquared};
  const Sloped weight{difference.value / (std::max(loss.value, 0.F) + difference.value + 1e-7F)};
  return loss + distance + weight * difference;
}

LUNGO_KERNEL Sloped loss_of_box(BoxLoss kind, const Box& box, const Box& ground_truth) {
  return overlap_loss(kind, std::array{box.centre_x(), box.centre_y(), box.width(), box.height()},
                      ground_truth);
}

}  // namespace lungo::yolo
