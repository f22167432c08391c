#pragma once

#include "device/host_access.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// Gives a top that depends on data these rows along its first axis, if the layer has that top.
template <typename Row>
void fill_top(const Context& c, int top, const std::vector<Row>& rows) {
  if (top >= std::ssize(c.outputs)) return;
  c.shrink_output(top, c.outputs[top].shape.with(0, std::ssize(rows)));
  write_rows(c.device, rows, c.outputs[top].data);
}

}  // namespace lungo
