// Test images that also stand in training.
#pragma once

#include "datasets/survey.hpp"

namespace lungo::datasets {

struct Leak {
  Index tested = 0;
  Index trained = 0;  ///< A copy of it, or the same image.
};

/// The leaks from one split into another.
struct Leaks {
  std::string training;
  std::string held_out;
  Index held_out_size = 0;
  std::vector<Leak> images;
};

Leaks leaks_between(const Catalog& catalog, const Split& training, const Split& held_out);

/// Of each split that is held out, into the largest that it is held out from. None is empty.
std::vector<Leaks> leaks_among(const Catalog& catalog, const std::vector<Split>& splits);
/// Those that bear on `chosen`, which need not be one of `splits`.
std::vector<Leaks> leaks_of(const Catalog& catalog, const Split& chosen,
                            const std::vector<Split>& splits);

/// "`b.jpg` is a copy of `a.jpg`"
std::string describe(const Catalog& catalog, const Leak& leak);
/// Counts them, and lists the first hundred.
Diagnostic describe(const Catalog& catalog, const Leaks& leaks);

}  // namespace lungo::datasets
