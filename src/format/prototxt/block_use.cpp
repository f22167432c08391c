#include "format/prototxt/block_use.hpp"

#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

std::vector<const BlockUse*> uses_around(const Params& layer) {
  std::vector<const BlockUse*> uses;
  for (const BlockUse* use = layer.message().made_by.get(); use != nullptr; use = use->outer.get())
    uses.insert(uses.begin(), use);
  return uses;
}

}  // namespace lungo::prototxt
