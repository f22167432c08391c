// Where nets are in their data and in their randomness.
#pragma once

#include "runtime/model.hpp"

namespace lungo {

struct Place {
  Index passes;
  std::vector<Index> positions;
};

Place place_of(const Net& net);
void return_to(const Place& place, Net& net);

/// For each of the model's nets.
using Places = std::vector<Place>;
Places places_of(const Model& model);
void return_to(const Places& places, Model& model);

}  // namespace lungo
