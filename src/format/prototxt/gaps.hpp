// Joining a net up again where `if` or `repeat: 0` has left a layer out.
#pragma once

#include <vector>

#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

struct ExpandedLayer {
  Message layer;
  /// It is no layer of the user's, but stands for one that was left out, and passes its one bottom
  /// on as its one top.
  bool is_gap = false;
};

/// The gaps of a layer that is left out: each top stands for the bottom in the same position.
std::vector<ExpandedLayer> gaps_of(const Message& layer);

/// Makes later layers use each gap's bottom in place of its top. Where that would change a value,
/// because a layer writes one of the two again, the gap stays as a layer that copies.
/// A gap yields to another layer that makes its top wherever it would.
std::vector<Message> close_gaps(std::vector<ExpandedLayer> layers);

}  // namespace lungo::prototxt
