// Which labelled box each prior answers for. An empty box matches nothing.
#pragma once

#include "boxes/box.hpp"
#include "lungo/block.hpp"

namespace lungo {

constexpr int kUnmatched = -1;
constexpr float kLeastOverlap = 1e-6F;

struct Candidate {
  /// Takes an object for its own if that overlaps it more than all before. Returns their IoU.
  constexpr float meet(int other, const Box& its_box) {
    const float shared = iou(box, its_box);
    if (shared > overlap && shared > kLeastOverlap) {
      object = other;
      overlap = shared;
    }
    return shared;
  }

  Box box;
  int object = kUnmatched;  ///< The first of highest IoU.
  float overlap = 0;
};

/// An object's best candidate.
struct Pairing {
  /// The earliest candidate, and then object, wins a tie.
  struct Better {
    constexpr Pairing operator()(const Pairing& a, const Pairing& b) const {
      if (a.overlap != b.overlap) return a.overlap > b.overlap ? a : b;
      if (a.candidate != b.candidate) return a.candidate < b.candidate ? a : b;
      return a.object < b.object ? a : b;
    }
  };

  int object = kUnmatched;
  int candidate = kUnmatched;
  float overlap = kLeastOverlap;
};

/// The objects are numbered from `first` up to `end`, and `box_of` is empty for one that is not to
/// be matched. `pairings` has room for each.
template <typename BoxOf>
struct Matcher {
  /// Gives each candidate its nearest object. Those that fall to a thread are then its own to read.
  LUNGO_KERNEL void find_nearest(const Block& block) const {
    for (int object = first; object < end; ++object)
      choose(block, object, [&](Candidate& one, const Box& box) { return one.meet(object, box); });
  }

  /// After that, gives each object a candidate of its own, while one that meets it is left, and
  /// empties that candidate's box. The free pair of highest IoU is joined first.
  LUNGO_KERNEL void pair_off(const Block& block) const {
    while (true) {
      block.sync();
      Pairing best;
      for (const Index i : block.share(end - first)) best = Pairing::Better()(best, pairings[i]);
      best = block.reduce(best, Pairing::Better());
      if (best.candidate == kUnmatched) return;
      const bool is_taken = candidates[best.candidate].box.empty();
      block.sync();
      // A choice whose candidate has gone was only a bound, and is made again.
      if (is_taken) {
        choose(block, best.object,
               [](Candidate& one, const Box& box) { return iou(one.box, box); });
      } else if (block.leads()) {
        candidates[best.candidate] = {{}, best.object, best.overlap};
        pairings[best.object - first] = {};
      }
    }
  }

  template <typename Compare>
  LUNGO_KERNEL void choose(const Block& block, int object, const Compare& compare) const {
    const Box box = box_of(object);
    Pairing best;
    if (!box.empty()) {
      for (const Index i : block.share(count)) {
        const float overlap = compare(candidates[i], box);
        if (overlap > best.overlap) best = {object, static_cast<int>(i), overlap};
      }
      best = block.reduce(best, Pairing::Better());
    }
    if (block.leads()) pairings[object - first] = best;
  }

  Candidate* candidates;
  Index count;
  int first;
  int end;
  BoxOf box_of;
  Pairing* pairings;
};

}  // namespace lungo
