// Where the AP went, as TIDE divides it (Bolya et al., 2020).
#pragma once

#include "eval/analysis/matching.hpp"

namespace lungo::analysis {

struct LostAp {
  struct Kind {
    const char* key;  ///< In JSON.
    const char* title;
    const char* remedy;
    Index count = 0;
    double gain = 0;  ///< In AP, if these alone were mended. The gains need not add up to the rest.
  };

  double ap = 0;  ///< COCO's, at an IoU of 0.5.
  std::vector<Kind> kinds;
};

LostAp lost_ap(const Evidence& evidence, std::span<const Matches> matches);

}  // namespace lungo::analysis
