// Which points of the source and of the filters make each point of the result.
#pragma once

#include <array>
#include <bitset>
#include <span>

#include "lungo/shape.hpp"

namespace lungo::cpu {

/// result += source * filter, each a matrix. The filters' gradient has the same terms, as
/// filter += result * source.
struct PointTerm {
  Index source = 0;
  Index filter = 0;
  Index result = 0;
};

struct PointTerms {
  std::span<const PointTerm> all;  ///< Those of one point of the filters follow each other.
  PointTerm points;                ///< How many there are of each.
};

/// The first term of a sum overwrites it, and the others add to it.
class BegunSums {
 public:
  bool is_begun_by_earlier_term(Index point) {
    const bool was_begun = begun_.test(point);
    begun_.set(point);
    return was_begun;
  }

 private:
  std::bitset<128> begun_;
};

}  // namespace lungo::cpu
