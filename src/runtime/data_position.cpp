#include "runtime/data_position.hpp"

namespace lungo {

DataPosition data_position_of(const Net& net) {
  DataPosition position{net.passes()};
  for (const auto& [layer, feed] : net.feeds()) position.positions.push_back(feed->position());
  return position;
}

void return_to(const DataPosition& position, Net& net) {
  net.set_passes(position.passes);
  auto next = position.positions.begin();
  for (const auto& [layer, feed] : net.feeds()) {
    if (feed->position() != *next) feed->seek(*next);
    ++next;
  }
}

DataPositions data_positions_of(const Model& model) {
  DataPositions positions;
  for (int net = 0; net < model.size(); ++net)
    positions.push_back(data_position_of(model.net(net)));
  return positions;
}

void return_to(const DataPositions& positions, Model& model) {
  for (int net = 0; net < model.size(); ++net) return_to(positions[net], model.net(net));
}

}  // namespace lungo
