#include "layers/common/sections.hpp"

#include <fmt/core.h>

#include "lungo/parallel.hpp"

namespace lungo {
namespace {

template <typename T>
LUNGO_KERNEL void copy_cell(Index row, Index column, const T* from, Index from_width, T* to,
                            Index to_width) {
  to[row * to_width + column] = from[row * from_width + column];
}

// The tensor as a matrix whose rows are what comes before `axis` in memory.
Grid matrix_of(const Shape& shape, Layout layout, int axis) {
  if (layout == Layout::kPlanar) return {shape.count(0, axis), shape.count(axis)};
  const int place = axis == 1 ? 3 : std::max(axis - 1, 0);
  return matrix_of({shape[0], shape[2], shape[3], shape[1]}, Layout::kPlanar, place);
}

}  // namespace

Axis axis_or(const Params& params, const char* older_field) {
  if (params.has("axis") && params.has(older_field)) {
    throw Error(params.where(older_field), fmt::format("it has both `axis` and `{}`", older_field),
                "keep `axis` alone");
  }
  return Axis(params, params.has(older_field) ? older_field : "axis");
}

void join_sections(Device& device, Layout layout, int axis, std::span<const Tensor> parts,
                   const Tensor& whole, Precision precision) {
  const Index width = matrix_of(whole.shape, layout, axis).columns;
  Index column = 0;
  for (const Tensor& part : parts) {
    const Grid grid = matrix_of(part.shape, layout, axis);
    in_precision(precision, [&]<typename T>(As<T> as) {
      parallel_for<copy_cell<T>>(device, grid, as(part.data), grid.columns, as(whole.data) + column,
                                 width);
    });
    column += grid.columns;
  }
}

void split_sections(Device& device, Layout layout, int axis, const Tensor& whole,
                    std::span<const Tensor> parts, Precision precision) {
  const Index width = matrix_of(whole.shape, layout, axis).columns;
  Index column = 0;
  for (const Tensor& part : parts) {
    const Grid grid = matrix_of(part.shape, layout, axis);
    in_precision(precision, [&]<typename T>(As<T> as) {
      if (part)
        parallel_for<copy_cell<T>>(device, grid, as(whole.data) + column, width, as(part.data),
                                   grid.columns);
    });
    column += grid.columns;
  }
}

}  // namespace lungo
