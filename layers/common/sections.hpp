// A tensor as parts that lie side by side along one axis.
#pragma once

#include <fmt/core.h>

#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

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

/// Copies the parts into the whole, or back. It passes over one that is false, or lies there
/// already.
inline void copy_sections(Device& device, int axis, std::span<const Tensor> parts,
                          const Tensor& whole, bool joins) {
  const auto width_of = [&](const Tensor& tensor) {
    return tensor.stride(axis) * tensor.shape[axis];
  };
  MutableValues section = whole;
  for (const Tensor& part : parts) {
    const Index width = width_of(part);
    section.gap = width_of(whole) + whole.gap - width;
    if (part && part.address() != section.address && width > 0) {
      const Grid grid{part.count() / width, width};
      joins ? copy_rows(device, grid, part, section) : copy_rows(device, grid, section, part);
    }
    section = section + width;
  }
}

}  // namespace lungo
