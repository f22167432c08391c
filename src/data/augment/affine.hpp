// Draws one image, or four that meet at a point, through a random affine map.
#pragma once

#include "data/augment/augmenter.hpp"

namespace lungo::augment {

struct Piece {
  SharedScene scene;
  Size size;  ///< That it would have without the map.
};

/// It also mirrors. A box becomes the one around what still shows of the object's outline, or else
/// of its box.
Scene through_random_map(std::vector<Piece> pieces, const Canvas& canvas, const Options& options,
                         Draws& draws);

}  // namespace lungo::augment
