#include "plan/recomputation.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <span>
#include <utility>

#include "base/units.hpp"
#include "device/alignment.hpp"
#include "plan/checkpoints.hpp"

namespace lungo {
namespace {

// Reading a value and writing another takes about as long as this many operations.
constexpr double kFlopsInPass = 80;

double forward_work(const Graph& graph, const Node& node) {
  double work = node.declaration.flops;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *values)
      work += kFlopsInPass / 2 * static_cast<double>(graph.values[id].shape.count());
  }
  return work;
}

// A BatchNorm keeps its input in any case, as some activations do, and makes its output of that in
// one pass. That is little beside the backward step of a heavy reader. One that reads it only as an
// addend would keep a tensor that it does not keep with a ReLU.
std::vector<bool> nearly_free_drops(const Graph& graph, const std::vector<Reservation>& needs) {
  constexpr double kLeastFlopsPerValue = 512;
  std::vector<bool> is_cheap(graph.values.size());
  std::vector<bool> dropped(graph.values.size());
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    for (const ValueId input : node.inputs) {
      const auto values = static_cast<double>(graph.values[input].shape.count());
      if (node.runs_backward && needs[index].backward_inputs != std::vector<int>{})
        dropped[input] =
            is_cheap[input] && (node.declaration.flops >= kLeastFlopsPerValue * values ||
                                (node.declaration.normalizes && input != node.inputs[0]));
    }
    const std::optional<Epilogue>& own = node.declaration.as_epilogue;
    if (node.declaration.normalizes || (own && needs_input(own->activation)))
      is_cheap[node.outputs[0]] = node.runs_backward && node.inputs.size() == 1;
  }
  return dropped;
}

struct Outcome {
  Index peak = 0;
  /// The logarithm of a smooth peak. It also falls when one of several high steps does, which the
  /// peak itself would not show.
  double height = 0;
  double recomputed = 0;
};

Outcome outcome_of(const Graph& graph, const Plan& plan) {
  constexpr double kSharpness = 8;
  const std::vector<Index> live = live_floats(plan);
  double sum = 1;
  Index highest = 0;  // Steps that recompute count as one with the step that they serve.
  for (std::size_t step = 0; step < live.size(); ++step) {
    highest = std::max(highest, live[step]);
    if (!plan.steps[step].recomputes())
      sum += std::pow(static_cast<double>(std::exchange(highest, 0)), kSharpness);
  }
  return {std::ranges::max(live), std::log(sum) / kSharpness, work_of(graph, plan).recomputed};
}

// Drops one value at a time, the best of all. The order of its drops does not depend on the goal,
// so whatever size it has once reached, it reaches again when that is the goal.
class GreedySearch {
 public:
  GreedySearch(const Graph& graph, const std::vector<Reservation>& needs)
      : graph_(graph),
        needs_(needs),
        dropped_(nearly_free_drops(graph, needs_)),
        plan_(schedule(graph, needs_, dropped_, true)),
        outcome_(outcome_of(graph, plan_)) {}

  const Plan& plan() const { return plan_; }
  Index peak() const { return outcome_.peak; }

  // A drop changes the worth of the others, so each is tried again before it is taken.
  bool drop_another() {
    while (steps_tried_ < kMostStepsTried && (!candidates_.empty() || find_candidates())) {
      const ValueId id = candidates_.top().second;
      candidates_.pop();
      Trial trial = try_dropping(id);
      if (trial.worth == 0) continue;
      if (!candidates_.empty() && trial.worth < candidates_.top().first) {
        candidates_.emplace(trial.worth, id);
        continue;
      }
      dropped_[id] = true;
      plan_ = std::move(trial.plan);
      outcome_ = trial.outcome;
      return true;
    }
    return false;
  }

 private:
  struct Trial {
    Plan plan;
    Outcome outcome;
    double worth = 0;  // The memory saved for the time spent, or 0 if that is next to none.
  };

  // Each trial schedules the whole net, so a deep one gets few, and none if they cannot cover it.
  // These are enough for Mask R-CNN on ResNet-152.
  static constexpr Index kMostStepsTried = 700'000;
  static constexpr Index kMostStepsInRound = 400'000;

  bool find_candidates() {
    const std::vector<bool> is_read = read_by_backward(graph_, needs_);
    if (std::ranges::count(is_read, true) * std::ssize(plan_.steps) > kMostStepsInRound)
      return false;
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.outputs) {
        if (!is_read[id] || dropped_[id] || !can_recompute(graph_, node)) continue;
        if (const double worth = try_dropping(id).worth; worth > 0) candidates_.emplace(worth, id);
      }
    }
    return !candidates_.empty();
  }

  Trial try_dropping(ValueId id) {
    constexpr double kLeastSaving = 5e-4;
    std::vector<bool> dropped = dropped_;
    dropped[id] = true;
    Trial trial{schedule(graph_, needs_, dropped, true)};
    steps_tried_ += std::ssize(trial.plan.steps);
    trial.outcome = outcome_of(graph_, trial.plan);
    const double saving = outcome_.height - trial.outcome.height;
    if (saving >= kLeastSaving)
      trial.worth = saving / std::max(trial.outcome.recomputed - outcome_.recomputed, 1.0);
    return trial;
  }

  const Graph& graph_;
  const std::vector<Reservation>& needs_;
  std::vector<bool> dropped_;
  Plan plan_;
  Outcome outcome_;
  std::priority_queue<std::pair<double, ValueId>> candidates_;
  Index steps_tried_ = 0;
};

Plan placed(Plan plan) {
  place_buffers(plan, true);
  return plan;
}

// It schedules the net a few dozen times, however deep that is.
class CheckpointSearch {
 public:
  CheckpointSearch(const Graph& graph, const std::vector<Reservation>& needs)
      : graph_(graph), needs_(needs), always_dropped_(nearly_free_drops(graph, needs)) {
    choose_segments();
    put_cheapest_first();
  }

  // Placing may leave gaps, which the next try allows for.
  Plan plan_within(Index most_floats) const {
    for (Index gaps = 0;;) {
      const std::span<const ValueId> drops = fewest_drops_within(most_floats - gaps);
      Plan plan = placed(plan_with(drops));
      if (plan.arena_floats <= most_floats || drops.size() == drops_.size()) return plan;
      gaps = 2 * gaps + plan.arena_floats - most_floats;
    }
  }

 private:
  Plan plan_with(std::span<const ValueId> drops) const {
    std::vector<bool> dropped = always_dropped_;
    for (const ValueId id : drops) dropped[id] = true;
    return schedule(graph_, needs_, dropped, true);
  }

  Index peak_with(std::span<const ValueId> drops) const {
    return std::ranges::max(live_floats(plan_with(drops)));
  }

  // Shorter segments lower the peak, until their checkpoints raise it.
  void choose_segments() {
    const Checkpoints checkpoints(graph_, needs_, always_dropped_);
    const Index usual_peak = peak_with({});
    Index least_peak = usual_peak;
    for (Index floats = usual_peak; floats > least_peak / 4; floats = floats * 3 / 4) {
      std::vector<ValueId> drops = checkpoints.drops_for(floats);
      if (const Index peak = peak_with(drops); peak < least_peak) {
        least_peak = peak;
        drops_ = std::move(drops);
      }
    }
  }

  void put_cheapest_first() {
    std::vector<double> work_for_float(graph_.values.size());
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.outputs) {
        work_for_float[id] =
            forward_work(graph_, node) / static_cast<double>(graph_.values[id].floats() + 1);
      }
    }
    std::ranges::stable_sort(drops_, {}, [&](ValueId id) { return work_for_float[id]; });
  }

  std::span<const ValueId> fewest_drops_within(Index most_floats) const {
    const std::span<const ValueId> all = drops_;
    std::size_t enough = all.size();
    if (peak_with(all) > most_floats) return all;
    for (std::size_t least = 0; least < enough;) {
      const std::size_t middle = (least + enough) / 2;
      if (peak_with(all.first(middle)) <= most_floats) {
        enough = middle;
      } else {
        least = middle + 1;
      }
    }
    return all.first(enough);
  }

  const Graph& graph_;
  const std::vector<Reservation>& needs_;
  std::vector<bool> always_dropped_;
  std::vector<ValueId> drops_;
};

}  // namespace

Plan plan_within(const Graph& graph, Device& device, Index most_floats) {
  const std::vector<Reservation> needs = reserve_all(graph, device);
  GreedySearch greedy(graph, needs);
  // A whole lives from its first part to its last. That may cost a little memory, but no more.
  if (std::vector<Part> parts = find_views(graph); !parts.empty()) {
    Plan plan =
        placed(schedule(graph, needs, nearly_free_drops(graph, needs), true, std::move(parts)));
    const Index with_copies = placed(greedy.plan()).arena_floats;
    // Without a backward pass the arena is small, and the copies are a large share of the time.
    const bool trains = std::ranges::any_of(graph.nodes, &Node::runs_backward);
    const Index little = std::max(with_copies / 32, (trains ? 1 : 8) * kMebibyte / kFloatBytes);
    if (plan.arena_floats <= std::min(most_floats, with_copies + little)) return plan;
  }
  Plan smallest = greedy.plan();
  Index least_peak = greedy.peak();
  do {
    if (greedy.peak() <= most_floats) {
      if (Plan plan = placed(greedy.plan()); plan.arena_floats <= most_floats) return plan;
    }
    if (greedy.peak() < least_peak) {
      smallest = greedy.plan();
      least_peak = greedy.peak();
    }
  } while (greedy.drop_another());

  Plan in_segments = CheckpointSearch(graph, needs).plan_within(most_floats);
  if (in_segments.arena_floats <= std::max(most_floats, least_peak)) return in_segments;
  place_buffers(smallest, true);
  return std::move(in_segments.arena_floats < smallest.arena_floats ? in_segments : smallest);
}

Plan plan_for_speed(const Graph& graph, Device& device) {
  return placed(schedule(graph, reserve_all(graph, device), std::vector<bool>(graph.values.size()),
                         true, find_views(graph)));
}

Work work_of(const Graph& graph, const Plan& plan) {
  Work work;
  for (const Step& step : plan.steps) {
    const double forward = forward_work(graph, graph.nodes[step.node]);
    if (step.kind == Step::Kind::kForward) work.forward += forward;
    if (step.kind == Step::Kind::kBackward) work.backward += 2 * forward;
    if (step.recomputes()) work.recomputed += forward;
  }
  return work;
}

}  // namespace lungo
