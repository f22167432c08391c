// Which blocks and `repeat`s a layer has come from.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lungo/params.hpp"

namespace lungo::prototxt {

/// One use of a block, or one chain of copies. Its layers all point to the same object.
struct BlockUse {
  std::string name;
  std::string last_name;  ///< Of a chain's last copy.
  std::string type;
  int copies = 1;
  std::shared_ptr<const BlockUse> outer;
};

/// Outermost first. They live as long as the layer.
std::vector<const BlockUse*> uses_around(const Params& layer);

}  // namespace lungo::prototxt
