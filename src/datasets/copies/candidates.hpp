// Pairs of images that may be copies, found without comparing every pair.
#pragma once

#include <span>
#include <vector>

#include "datasets/copies/fingerprint.hpp"

namespace lungo::datasets {

struct Candidate {
  float distance = 0;
  std::int32_t a = 0;
  std::int32_t b = 0;

  auto operator<=>(const Candidate&) const = default;
};

/// By their places in `prints`, and the most alike first. There are at most a few dozen for each
/// image, however alike the images are.
std::vector<Candidate> candidate_copies(std::span<const Fingerprint* const> prints);

}  // namespace lungo::datasets
