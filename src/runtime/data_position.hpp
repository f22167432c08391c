// Where nets are in their data and in their randomness.
#pragma once

#include "runtime/model.hpp"

namespace lungo {

struct DataPosition {
  Index passes;
  std::vector<Index> positions;
};

DataPosition data_position_of(const Net& net);
void return_to(const DataPosition& position, Net& net);

/// For each of the model's nets.
using DataPositions = std::vector<DataPosition>;
DataPositions data_positions_of(const Model& model);
void return_to(const DataPositions& positions, Model& model);

}  // namespace lungo
