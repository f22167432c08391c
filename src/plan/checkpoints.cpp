#include "plan/checkpoints.hpp"

#include <algorithm>
#include <numeric>

namespace lungo {

Checkpoints::Checkpoints(const Graph& graph, const std::vector<Reservation>& needs,
                         const std::vector<bool>& dropped)
    : made_(graph.nodes.size()), cut_(graph.nodes.size()) {
  const std::vector<bool> is_read = read_by_backward(graph, needs);
  std::vector<int> last_reader(graph.values.size());
  for (auto index = static_cast<int>(graph.nodes.size()); index-- > 0;) {
    const Node& node = graph.nodes[index];
    int reach = index;
    for (const ValueId id : node.outputs) {
      if (!can_recompute(graph, node)) break;
      const Index floats = graph.values[id].floats();
      const int last = std::max(last_reader[id], index);
      if (is_read[id]) made_[index] += floats;
      if (is_read[id] && !dropped[id]) {
        droppable_.push_back({id, floats, index, last});
        cut_[index] += floats;
        cut_[last] -= floats;
      } else {
        reach = std::max(reach, last);
      }
    }
    for (const ValueId id : node.inputs) last_reader[id] = std::max(last_reader[id], reach);
  }
  std::ranges::reverse(droppable_);
  std::partial_sum(cut_.begin(), cut_.end(), cut_.begin());
}

// The narrowest place in the last quarter of what fits, and of several the latest.
int Checkpoints::next_cut(int begin, Index room) const {
  int best = begin;
  Index floats = made_[begin];
  for (int node = begin + 1; node < std::ssize(made_); ++node) {
    const bool is_early = floats < room - room / 4;
    floats += made_[node];
    if (floats > room) return best;
    if (is_early || cut_[node] <= cut_[best]) best = node;
  }
  return static_cast<int>(made_.size()) - 1;
}

std::vector<ValueId> Checkpoints::drops_for(Index most_floats) const {
  std::vector<ValueId> drops;
  auto value = droppable_.begin();
  Index held = 0;
  for (int begin = 0; begin < std::ssize(made_);) {
    const int cut = next_cut(begin, std::max(most_floats - held, most_floats / 8));
    for (; value != droppable_.end() && value->maker <= cut; ++value) {
      if (value->last_reader <= cut) {
        drops.push_back(value->id);
      } else {
        held += value->floats;
      }
    }
    begin = cut + 1;
  }
  return drops;
}

}  // namespace lungo
