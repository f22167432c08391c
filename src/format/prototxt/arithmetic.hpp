// What stands between `${` and `}`.
#pragma once

#include <functional>
#include <span>

#include "format/prototxt/limits.hpp"
#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

/// Gives a variable's items. `depth` is how deep the expression is nested at that point.
using LookUp = std::function<std::span<const Field>(std::string_view name, int depth)>;

/// The one value that an expression comes to, or the items of its list. A whole number has no
/// point. Faults are placed `at` the string that holds the expression.
Items calculate(std::string_view expression, const LookUp& look_up, Budget& budget,
                const Location& at, int depth);

}  // namespace lungo::prototxt
