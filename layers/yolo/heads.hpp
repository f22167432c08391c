// What YOLO's heads predict (Redmon and Farhadi, 2018). For each cell and anchor, a head has the
// logits of x, y, width, height, objectness and each class, in that order along its channels.
// A head with `new_coords` has their logistics, and a Gaussian one an uncertainty after each of the
// first four.
#pragma once

#include <array>

#include "boxes/box.hpp"
#include "layers/vision/images.hpp"

namespace lungo::yolo {

enum Entry { kX, kY, kWidth, kHeight, kObjectness, kFirstClass };

constexpr int kMostAnchors = 32;

struct Anchors {
  int count = 0;
  std::array<float, kMostAnchors> widths{};
  std::array<float, kMostAnchors> heights{};
};

struct Head {
  int anchors = 0;
  std::array<int, kMostAnchors> mask{};
  float stride = 0;
  float stride_y = 0;
  float scale_x_y = 1;
  bool new_coords = false;
  bool gaussian = false;

  /// How many of an anchor's channels come before its classes.
  constexpr int box_entries() const { return kFirstClass + (gaussian ? kObjectness : 0); }
};

/// One anchor of one cell of one image.
struct Slot {
  Index image = 0;
  Index row = 0;
  Index column = 0;
  int anchor = 0;  ///< Among the head's.
};

/// A head with its values. A plain value, for kernels.
struct Predictions {
  /// Beyond these, nothing changes but the danger of overflow.
  static constexpr float kLargestLogit = 1e4F;
  static constexpr float kMostGrowth = 15;

  constexpr Index slots() const { return grid.images * grid.pixels() * head.anchors; }
  constexpr Slot slot(Index i) const {
    const Index cell = i / head.anchors;
    return {cell / grid.pixels(), cell / grid.width % grid.height, cell % grid.width,
            static_cast<int>(i % head.anchors)};
  }
  /// Of one of the anchor's channels.
  constexpr Index index_of_channel(const Slot& at, Index channel) const {
    return grid.index(at.image, at.anchor * (head.box_entries() + classes) + channel,
                      at.row * grid.width + at.column);
  }
  constexpr Index index(const Slot& at, Index entry) const {
    return index_of_channel(at, entry + (head.gaussian ? std::min(entry, Index{kObjectness}) : 0));
  }
  constexpr float logit(const Slot& at, Index entry, float limit = kLargestLogit) const {
    return std::min(std::max(values[index(at, entry)], -limit), limit);
  }
  LUNGO_KERNEL float probability(const Slot& at, Index entry) const {
    return head.new_coords ? logit(at, entry) : sigmoid(logit(at, entry));
  }
  /// One minus the mean uncertainty of the box.
  LUNGO_KERNEL float certainty(const Slot& at) const {
    float sum = 0;
    for (Index entry = kX; head.gaussian && entry <= kHeight; ++entry)
      sum += sigmoid(values[index_of_channel(at, 2 * entry + 1)]);
    return 1 - sum / 4;
  }
  /// A side of the box, over the anchor's.
  LUNGO_KERNEL float growth(const Slot& at, Index entry) const {
    const float value = logit(at, entry, kMostGrowth);
    return head.new_coords ? 4 * value * value : std::exp(value);
  }

  /// From the logistic of a logit to a place in the cell, which runs from 0 to 1.
  constexpr float in_cell(float unit) const { return (unit - 0.5F) * head.scale_x_y + 0.5F; }
  /// In fractions of the input.
  constexpr float anchor_width(int anchor) const {
    return anchors.widths[anchor] / (head.stride * static_cast<float>(grid.width));
  }
  constexpr float anchor_height(int anchor) const {
    return anchors.heights[anchor] / (head.stride_y * static_cast<float>(grid.height));
  }

  /// The centre, the width and the height, in fractions of the input.
  LUNGO_KERNEL std::array<float, 4> shape(const Slot& at) const {
    return {(static_cast<float>(at.column) + in_cell(probability(at, kX))) /
                static_cast<float>(grid.width),
            (static_cast<float>(at.row) + in_cell(probability(at, kY))) /
                static_cast<float>(grid.height),
            growth(at, kWidth) * anchor_width(head.mask[at.anchor]),
            growth(at, kHeight) * anchor_height(head.mask[at.anchor])};
  }
  LUNGO_KERNEL Box box(const Slot& at) const {
    const std::array<float, 4> sizes = shape(at);
    return Box::around(sizes[kX], sizes[kY], sizes[kWidth], sizes[kHeight]);
  }

  /// The logarithm of the sum of the exponentials of the classes' logits.
  LUNGO_KERNEL float log_sum_of_classes(const Slot& at) const {
    float largest = logit(at, kFirstClass);
    for (Index c = 1; c < classes; ++c) largest = std::max(largest, logit(at, kFirstClass + c));
    float sum = 0;
    for (Index c = 0; c < classes; ++c) sum += std::exp(logit(at, kFirstClass + c) - largest);
    return largest + std::log(sum);
  }

  Images grid;
  const float* values;
  Head head;
  Anchors anchors;
  Index classes;
};

/// What the loss and the output both need to know.
struct Heads {
  /// From a `yolo_param`, for this many bottoms. Throws Error if it does not describe them.
  static Heads read(const Params& params, int bottoms);
  static Anchors read_anchors(const Params& params, const char* field);
  /// Throws Error for an anchor that there is not.
  Head make_head(const std::vector<int>& mask, float stride, const Location& where) const;

  /// Throws one Error, with every head whose channels do not fit.
  void require_fit(std::span<const Shape> inputs) const;
  Predictions of(int head, const Shape& shape, Layout layout, const float* values) const {
    return {{shape, layout}, values, list[head], anchors, classes};
  }

  Index classes = 0;
  Anchors anchors;
  std::vector<Head> list;
  bool softmax = false;
  int first_label = 1;
};

}  // namespace lungo::yolo
