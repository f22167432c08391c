// Times the steps of a net, for `lungo time`.
#pragma once

#include "net_flags.hpp"

namespace lungo::tool {

/// Means over the steps. What is made again for the backward pass counts towards that.
struct LayerTime {
  double total_ms() const { return forward_ms + backward_ms; }

  double forward_ms = 0;
  double backward_ms = 0;
  double flops = 0;    ///< As a direct computation would take, for the shapes that ran.
  std::string kernel;  ///< Of a convolution.
};

struct Span {
  const Step* step = nullptr;  ///< Null for the update.
  double ms = 0;
};

struct Timings {
  double step_ms = 0;  ///< The median.
  double update_ms = 0;
  std::vector<LayerTime> layers;  ///< For each node.
  std::vector<Span> last_step;    ///< Back to back.
  Index planned_bytes = 0;
};

bool updates(const Subject& subject);

/// Fits and allocates the subject first.
Timings measure(Subject& subject, int iterations);

}  // namespace lungo::tool
