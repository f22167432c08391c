// A part is some of an NHWC tensor's channels, for layers that take gaps, or else an aligned
// stretch of memory. Wholes nest: that of a Slice may be a part of a Concat, which then needs no
// copy either.
//
// Gradients share in the same way. That of a whole is overwritten by its first share, so no part
// may have had one before: a join must be the last to pass a gradient to its parts, and a split the
// only one to pass any to its whole.
#include "plan/views.hpp"

#include <algorithm>
#include <utility>

#include "device/alignment.hpp"

namespace lungo {
namespace {

using View = Declaration::View;

class ViewFinder {
 public:
  explicit ViewFinder(const Graph& graph) : graph_(graph), facts_(graph.values.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) note(index);
  }

  std::vector<Part> run() {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const std::optional<View>& view = graph_.nodes[index].declaration.view;
      if (!view || view->kind == View::Kind::kSame) continue;
      view->kind == View::Kind::kJoin ? join(index, view->axis) : split(index, view->axis);
    }
    std::vector<Part> parts;
    for (ValueId id = 0; id < std::ssize(facts_); ++id) {
      const Facts& facts = facts_[id];
      if (facts_[facts.whole].members.size() == 1) continue;
      parts.resize(facts_.size());
      parts[id] = {facts.whole, facts.first,
                   facts.by_channel ? width(facts.whole, true) - width(id, true) : 0};
    }
    return parts;
  }

 private:
  struct Facts {
    ValueId whole = 0;
    Index first = 0;
    bool by_channel = false;
    std::vector<ValueId> members;  // Of a whole, with itself.
    bool takes_gaps = false;
    bool is_seeded = false;  // Its maker runs backward, and no reader gives it a gradient.
    std::vector<int> gradient_givers;
  };

  void note(int index) {
    const Node& node = graph_.nodes[index];
    const bool takes_gaps = node.declaration.takes_gaps && node.layout == Layout::kChannelsLast;
    for (const ValueId id : node.outputs)
      facts_[id] = {
          .whole = id, .members = {id}, .takes_gaps = takes_gaps, .is_seeded = node.runs_backward};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Facts& facts = facts_[node.inputs[i]];
      facts.takes_gaps &= takes_gaps;
      if (!node.wants_input_gradient[i]) continue;
      facts.is_seeded = false;
      facts.gradient_givers.push_back(index);
    }
  }

  Index width(ValueId id, bool by_channel) const {
    return by_channel ? graph_.values[id].shape[1] : graph_.values[id].shape.count();
  }

  // Whether the parts are channels. None if they cannot be parts at all.
  std::optional<bool> kind_of_parts(const Node& node, ValueId id, int axis) const {
    const Value& whole = graph_.values[id];
    const bool by_channel = node.layout == Layout::kChannelsLast && axis == 1;
    const Tensor tensor{.shape = whole.shape, .layout = node.layout};
    const bool in_stretches =
        !whole.depends_on_data && tensor.stride(axis) * whole.shape[axis] == tensor.count();
    if (whole.kept || !(by_channel || in_stretches) || !is_of_kind(id, by_channel))
      return std::nullopt;
    return by_channel;
  }

  bool is_of_kind(ValueId id, bool by_channel) const {
    return facts_[facts_[id].whole].members.size() == 1 || facts_[id].by_channel == by_channel;
  }

  // Puts a whole, with all that lies in it, into another value, if they all can lie there.
  void try_placing(ValueId inner, ValueId outer, Index offset, bool by_channel) {
    offset += facts_[outer].first;
    const auto fits = [&](ValueId id) {
      const Value& value = graph_.values[id];
      const bool is_aligned = offset * bytes_of(value.type) % kAlignmentBytes == 0;
      return !value.kept && !facts_[id].is_seeded &&
             (by_channel ? facts_[id].takes_gaps : is_aligned);
    };
    if (!is_of_kind(inner, by_channel) || !std::ranges::all_of(facts_[inner].members, fits)) return;
    const ValueId whole = facts_[outer].whole;
    for (const ValueId id : std::exchange(facts_[inner].members, {})) {
      facts_[id].whole = whole;
      facts_[id].first += offset;
      facts_[id].by_channel = facts_[whole].by_channel = by_channel;
      facts_[whole].members.push_back(id);
    }
  }

  void split(int index, int axis) {
    const Node& node = graph_.nodes[index];
    const std::optional<bool> by_channel = kind_of_parts(node, node.inputs[0], axis);
    const std::vector<int>& givers = facts_[node.inputs[0]].gradient_givers;
    if (!by_channel || std::ranges::count(givers, index) != std::ssize(givers)) return;
    Index offset = 0;
    for (const ValueId id : node.outputs) {
      try_placing(id, node.inputs[0], offset, *by_channel);
      offset += width(id, *by_channel);
    }
  }

  void join(int index, int axis) {
    const Node& node = graph_.nodes[index];
    const std::optional<bool> by_channel = kind_of_parts(node, node.outputs[0], axis);
    if (!by_channel) return;
    const auto can_join = [&](ValueId id) {
      const std::vector<int>& givers = facts_[id].gradient_givers;
      return (givers.empty() || givers.back() <= index) && std::ranges::count(node.inputs, id) <= 1;
    };
    // A whole comes along once a run of inputs has covered it.
    Index offset = 0;
    Index covered = 0;
    ValueId whole = node.outputs[0];
    for (const ValueId id : node.inputs) {
      if (facts_[id].whole != whole || facts_[id].first != covered) covered = 0;
      whole = facts_[id].whole;
      offset += width(id, *by_channel);
      if (facts_[id].first != covered || !is_of_kind(id, *by_channel)) continue;
      covered += width(id, *by_channel);
      if (whole != node.outputs[0] && covered == width(whole, *by_channel) &&
          std::ranges::all_of(facts_[whole].members, can_join))
        try_placing(whole, node.outputs[0], offset - covered, *by_channel);
    }
  }

  const Graph& graph_;
  std::vector<Facts> facts_;
};

}  // namespace

std::vector<Part> find_views(const Graph& graph) {
  return graph.unbounded ? std::vector<Part>{} : ViewFinder(graph).run();
}

}  // namespace lungo
