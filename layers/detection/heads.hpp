// The bottoms that MultiBoxLoss and DetectionOutput share: offsets, scores, priors, and RefineDet's
// objectness and refinements of the priors.
#pragma once

#include "boxes/coding.hpp"
#include "boxes/nms.hpp"
#include "device/host_access.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// Its pointers are all to the device's memory, or all to the host's.
struct Heads {
  Index images = 0;
  Index priors = 0;
  Index classes = 0;
  Index slots = 1;  ///< Boxes for each prior: 1, or one for each class.
  BoxCode code = BoxCode::kCorner;
  bool variance_in_target = false;
  float least_objectness = 0;

  const float* offsets = nullptr;
  const float* scores = nullptr;
  const float* prior_values = nullptr;
  const float* objectness = nullptr;   ///< May be null.
  const float* refinements = nullptr;  ///< May be null.

  constexpr Index slot_of(Index label) const { return slots == 1 ? 0 : label; }
  /// Counts the boxes of the whole batch.
  constexpr Index box_number(Index image, Index prior, Index slot) const {
    return (image * priors + prior) * slots + slot;
  }
  constexpr bool may_hold_object(Index image, Index prior) const {
    return objectness == nullptr ||
           objectness[2 * (image * priors + prior) + 1] >= least_objectness;
  }

  constexpr Offsets variances(Index prior) const {
    const float* own = prior_values + 4 * (priors + prior);
    return {own[0], own[1], own[2], own[3]};
  }
  /// What the predicted offsets are multiplied by.
  constexpr Offsets scales(Index prior) const {
    return variance_in_target ? Offsets{1, 1, 1, 1} : variances(prior);
  }

  LUNGO_KERNEL Box prior_box(Index image, Index prior) const {
    const Box given = Box::at(prior_values + 4 * prior);
    if (refinements == nullptr) return given;
    return decode_box(code, given, scales(prior), refinements + 4 * (image * priors + prior));
  }
  LUNGO_KERNEL Box predicted_box(Index image, Index prior, Index slot) const {
    return decode_box(code, prior_box(image, prior), scales(prior),
                      offsets + 4 * box_number(image, prior, slot));
  }
};

class HeadOptions {
 public:
  /// The two layers name one field differently, and have RefineDet's bottoms in different places.
  HeadOptions(const Params& params, const char* variance_field, int first_extra);

  Index classes() const { return plain_.classes; }
  /// Without pointers. Throws Error unless the bottoms fit each other.
  Heads fit(std::span<const Shape> inputs) const;
  Heads on_device(std::span<const Tensor> inputs) const;

 private:
  friend class HostHeads;

  Params params_;
  Heads plain_;
  std::size_t first_extra_;
};

class HostHeads {
 public:
  HostHeads(Device& device, const HeadOptions& options, std::span<const Tensor> inputs);

  const Heads& heads() const { return heads_; }

 private:
  HostInput offsets_;
  HostInput scores_;
  HostInput priors_;
  HostInput objectness_;
  HostInput refinements_;
  Heads heads_;
};

/// The `num_classes` field, which must be there.
Index class_count_in(const Params& params);

/// From a NonMaximumSuppressionParameter.
Nms nms_in(const Params& params);

}  // namespace lungo
