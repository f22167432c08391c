// A tensor as parts that lie side by side along one axis.
#pragma once

#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {

/// `axis`, or the older field that says the same, such as `concat_dim`.
inline Axis axis_or(const Params& params, const char* older_field) {
  if (params.has("axis") && params.has(older_field)) {
    throw Error(params.where(older_field), fmt::format("it has both `axis` and `{}`", older_field),
                "keep `axis` alone");
  }
  return Axis(params, params.has(older_field) ? older_field : "axis");
}

inline void declare_sections(Declaration& d, Declaration::View::Kind kind, int axis) {
  d.view = {kind, axis};
  d.layouts = Layouts::kAny;
  d.types = Declaration::Types::kAlike;
  d.takes_gaps = axis == 1;
  d.samples_apart = axis > 0;
}

template <typename T>
LUNGO_KERNEL void copy_cell(Index row, Index column, const T* from, Index from_step, T* to,
                            Index to_step) {
  to[row * to_step + column] = from[row * from_step + column];
}

/// Copies the parts into the whole, or back. It passes over one that is false, or lies there
/// already.
inline void copy_sections(Device& device, int axis, std::span<const Tensor> parts,
                          const Tensor& whole, bool joins) {
  const auto width_of = [&](const Tensor& tensor) {
    return tensor.stride(axis) * tensor.shape[axis];
  };
  with_views(whole.type, [&]<typename T>(ViewAs<T> /*as*/) {
    T* section = whole.as<T>();
    const Index whole_step = width_of(whole) + whole.gap;
    for (const Tensor& part : parts) {
      const Index width = width_of(part);
      T* own = part.as<T>();
      if (own != nullptr && own != section && width > 0) {
        const Grid grid{part.count() / width, width};
        joins
            ? parallel_for<copy_cell<T>>(device, grid, own, width + part.gap, section, whole_step)
            : parallel_for<copy_cell<T>>(device, grid, section, whole_step, own, width + part.gap);
      }
      section += width;
    }
  });
}

}  // namespace lungo
