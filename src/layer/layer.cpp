#include "lungo/layer.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace lungo {

Axis::Axis(const Params& params, const std::string& field)
    : axis_(params.get<int>(field)), where_(params.where(field)) {}

int Axis::of(const Shape& shape) const {
  if (axis_ < -shape.rank() || axis_ >= shape.rank()) {
    throw Error(where_, fmt::format("shape {} has no axis {}", shape.str(), axis_),
                shape.rank() == 0
                    ? "give it a bottom with axes"
                    : fmt::format("choose an axis from {} to {}", -shape.rank(), shape.rank() - 1));
  }
  return axis_ < 0 ? axis_ + shape.rank() : axis_;
}

void Declaration::loss_output(Index count) {
  output({});
  terms = count;
  is_loss = true;
}

void Declaration::require_rank(int least) const {
  if (inputs[0].rank() < least) {
    throw Error(
        fmt::format("its bottom needs {} or more axes, and has {}", least, inputs[0].rank()),
        "check which blob it reads, or reshape that first");
  }
}

void Declaration::require_equal_inputs() const {
  for (const Shape& shape : inputs) {
    if (shape != inputs[0]) {
      throw Error(fmt::format("its bottoms must have one shape, but have {} and {}",
                              inputs[0].str(), shape.str()),
                  "check `num_output`, `stride` and `pad` in the layers that make them");
    }
  }
}

void Reservation::backward_reads(std::vector<int> read_inputs, std::vector<int> read_outputs) {
  backward_inputs = std::move(read_inputs);
  backward_outputs = std::move(read_outputs);
}

void Layer::backward(const Context& /*context*/) const {
  throw Error("it has no backward pass", "set `propagate_down: false` for each of its bottoms");
}

}  // namespace lungo
