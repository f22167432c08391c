#include "graph/weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/machine_memory.hpp"
#include "base/units.hpp"
#include "device/alignment.hpp"

namespace lungo {

WeightId Weights::add(Weight weight) {
  also_known_as(weight.identity, size());
  weights_.push_back(std::move(weight));
  return size() - 1;
}

std::optional<WeightId> Weights::find(std::uint64_t identity) const {
  const auto found = by_identity_.find(identity);
  if (found == by_identity_.end()) return std::nullopt;
  return found->second;
}

void Weights::lay_out() {
  floats_ = 0;
  const auto place = [&](bool trained, bool statistic) {
    const Index first = floats_;
    for (Weight& weight : weights_) {
      if (weight.trained != trained || (!trained && weight.declared.is_statistic != statistic))
        continue;
      weight.offset = floats_;
      floats_ += aligned(weight.shape().count());
    }
    return floats_ - first;
  };
  trained_floats_ = place(true, false);
  statistic_floats_ = place(false, true);
  place(false, false);
}

void Weights::take_over(Weights&& other) {
  LUNGO_CHECK(floats_ == other.floats_ && trained_floats_ == other.trained_floats_);
  LUNGO_CHECK(std::ranges::equal(weights_, other.weights_, {}, &Weight::packed, &Weight::packed));
  values_ = std::move(other.values_);
  gradients_ = std::move(other.gradients_);
}

Weights Weights::shared() {
  const std::shared_ptr<float> owner = std::move(values_);
  const auto share = [&] { return Memory(owner.get(), [owner](float* /*values*/) {}); };
  values_ = share();
  Weights copy;
  copy.weights_ = weights_;
  copy.lay_out();
  copy.values_ = share();
  return copy;
}

// Memory counts once it is written to, so what is given is freed as its place fills.
void Weights::allocate(Backend& device, Random random) {
  constexpr Index kFloatsBetweenTrims = Index{2} << 20;
  if (values_) return;
  const auto largest = std::ranges::max_element(
      weights_, {}, [](const Weight& weight) { return weight.shape().count(); });
  const std::string share = largest == weights_.end()
                                ? ""
                                : fmt::format(" (most for layer `{}`: {})", largest->layer,
                                              format_bytes(largest->shape().count() * kFloatBytes));
  values_ = device.allocate(floats_, "the weights" + share);
  gradients_ = device.allocate(trained_floats_, "the weights' gradients" + share);
  Index freed = 0;
  for (WeightId id = 0; id < size(); ++id) {
    Weight& weight = weights_[id];
    const Tensor place = value(id);
    device.zero(place.data + place.count(), aligned(place.count()) - place.count());
    if (weight.given.empty()) {
      weight.declared.filler.fill(device, place, random.fork(weight.identity));
    } else {
      device.write(std::exchange(weight.given, {}), place.data);
      freed += place.count();
    }
    if (weight.packed) device.pack_filters(place);
    if (freed < kFloatsBetweenTrims) continue;
    trim_heap();
    freed = 0;
  }
  trim_heap();
  device.zero(gradients(), trained_floats_);
}

Tensor Weights::value(WeightId id) const {
  return {values() + weights_[id].offset, weights_[id].shape()};
}

Tensor Weights::gradient(WeightId id) const {
  return {weights_[id].trained ? gradients() + weights_[id].offset : nullptr, weights_[id].shape()};
}

}  // namespace lungo
