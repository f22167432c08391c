// Nets that share their weights and one arena, such as a training net and its test nets.
#pragma once

#include "runtime/net.hpp"

namespace lungo {

class Model {
 public:
  explicit Model(Backend& device) : device_(device) {}

  /// The net that trains goes first, because the first to declare a weight sets its multipliers.
  Net& add(const Params& params, const NetOptions& options);
  /// Call once, after the last `add`.
  void allocate(std::uint64_t seed);

  Backend& device() const { return device_; }
  Weights& weights() { return weights_; }
  const Weights& weights() const { return weights_; }
  /// What it holds matters only from the start of a forward pass to the end of its backward pass.
  Tensor arena() const { return {arena_.get(), {arena_floats()}}; }
  Index arena_floats() const { return largest_net().plan().arena_floats; }
  Net& largest_net() const;
  int size() const { return static_cast<int>(nets_.size()); }
  Net& net(int index = 0) const { return *nets_[index]; }

 private:
  Backend& device_;
  Weights weights_;
  Memory arena_;
  std::vector<std::unique_ptr<Net>> nets_;
};

}  // namespace lungo
