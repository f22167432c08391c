// Which images are copies of one another.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/copies/fingerprint.hpp"

namespace lungo::datasets {

struct ImageIdentity {
  const Fingerprint* print = nullptr;  ///< Null for an image that cannot be read.
  std::string photo;                   ///< Images that share one are variants of it.
};

/// "p1" for Roboflow's "p1_jpg.rf.<hash>.jpg"; or empty.
std::string roboflow_photo_of(const std::string& name);

/// For each image, the first of its group: those with the same pixels, resized or compressed
/// copies, and variants. The groups do not depend on the order. `decode` gives three channels, and
/// is called a bounded number of times for each image, on `threads` threads.
std::vector<Index> group_copies(const std::vector<ImageIdentity>& images,
                                const std::function<Image(Index)>& decode, int threads);

}  // namespace lungo::datasets
