#include "runtime/model.hpp"

#include <algorithm>

namespace lungo {

Net& Model::add(const Params& params, const NetOptions& options) {
  nets_.push_back(std::make_unique<Net>(params, options, device_, weights_));
  weights_.lay_out();
  return *nets_.back();
}

Net& Model::largest_net() const {
  return **std::ranges::max_element(nets_, {},
                                    [](const auto& net) { return net->plan().arena_floats; });
}

void Model::allocate(std::uint64_t seed) {
  const Random random(seed);
  weights_.allocate(device_, random.fork(0));
  const Net& largest = largest_net();
  arena_ = device_.allocate(
      largest.plan().arena_floats,
      "activations and workspaces" + largest_share(largest.graph(), largest.plan(), false));
  for (int index = 0; index < size(); ++index) {
    nets_[index]->allocate(arena_.get(), random.fork(index + 1));
  }
}

}  // namespace lungo
