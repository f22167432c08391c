#include "runtime/data_position.hpp"

namespace lungo {

Place place_of(const Net& net) {
  Place place{net.passes()};
  for (const auto& [layer, feed] : net.feeds()) place.positions.push_back(feed->position());
  return place;
}

void return_to(const Place& place, Net& net) {
  net.set_passes(place.passes);
  auto position = place.positions.begin();
  for (const auto& [layer, feed] : net.feeds()) {
    if (feed->position() != *position) feed->seek(*position);
    ++position;
  }
}

Places places_of(const Model& model) {
  Places places;
  for (int net = 0; net < model.size(); ++net) places.push_back(place_of(model.net(net)));
  return places;
}

void return_to(const Places& places, Model& model) {
  for (int net = 0; net < model.size(); ++net) return_to(places[net], model.net(net));
}

}  // namespace lungo
