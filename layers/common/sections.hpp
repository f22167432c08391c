// A tensor as parts that lie side by side along one axis.
#pragma once

#include <span>

#include "device/precision.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// `axis`, or the older field that says the same, such as `concat_dim`.
Axis axis_or(const Params& params, const char* older_field);

/// Copies the parts into the whole.
void join_sections(Device& device, Layout layout, int axis, std::span<const Tensor> parts,
                   const Tensor& whole, Precision precision = Precision::kFloat32);
/// Copies the whole into those parts that are true.
void split_sections(Device& device, Layout layout, int axis, const Tensor& whole,
                    std::span<const Tensor> parts, Precision precision = Precision::kFloat32);

}  // namespace lungo
