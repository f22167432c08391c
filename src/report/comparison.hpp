// Runs beside each other, and whether they differ by more than noise.
#pragma once

#include "report/page.hpp"

namespace lungo::report {

/// Of a later subject with the first.
struct Comparison {
  Comparison(const Subject& base, const Subject& other);

  /// A sentence for each score, or one that says why there is none.
  std::vector<std::string> verdicts() const;

  std::string first;
  std::string second;
  /// Nothing, unless both were tested, on the same images.
  std::optional<std::vector<analysis::Interval>> differences;
  bool were_tested = false;
};

std::string comparison_page(const std::vector<Subject>& subjects,
                            const std::vector<Comparison>& comparisons);

}  // namespace lungo::report
