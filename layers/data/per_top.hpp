// Options that are given once for all tops, or once for each.
#pragma once

#include <fmt/core.h>

#include "base/text.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

template <typename T>
std::vector<T> for_each_top(std::vector<T> values, const Params& params, const char* field,
                            int tops) {
  if (values.size() == 1) return std::vector<T>(tops, values[0]);
  if (std::ssize(values) == tops) return values;
  throw Error(params.where(field),
              fmt::format("it has {} and {} of `{}`", counted(tops, "top"),
                          counted(std::ssize(values), "value"), field),
              fmt::format("give one `{}`, or one for each top", field));
}

inline std::vector<Shape> top_shapes(const Params& params, int tops) {
  std::vector<Shape> shapes;
  for (const Params& shape : params.children("shape"))
    shapes.emplace_back(shape.list<Index>("dim"));
  return for_each_top(shapes, params, "shape", tops);
}

}  // namespace lungo
