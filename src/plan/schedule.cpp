#include <algorithm>

#include "layer/loss_sums.hpp"
#include "plan/plan.hpp"

namespace lungo {
namespace {

template <typename Visit>
void for_each_operand(const Step& step, const Visit& visit) {
  const auto visit_if_there = [&](BufferId id) {
    if (id != kNoBuffer) visit(id);
  };
  visit_if_there(step.terms);
  visit_if_there(step.loss_sums);
  for (const auto* part : {&step.inputs, &step.outputs, &step.input_gradients,
                           &step.output_gradients, &step.saved, &step.scratch, &step.counts}) {
    std::ranges::for_each(*part, visit_if_there);
  }
}

// No list stands for all.
bool is_among(int position, const std::optional<std::vector<int>>& positions) {
  return !positions || std::ranges::count(*positions, position) > 0;
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const std::vector<Reservation>& needs,
            const std::vector<bool>& dropped, bool in_place, std::vector<Part> parts)
      : graph_(graph),
        needs_(needs),
        in_place_(in_place),
        parts_(std::move(parts)),
        is_there_(read_by_backward(graph, needs)),
        maker_(graph.values.size()),
        saved_(graph.nodes.size()) {
    parts_.resize(graph.values.size());
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      const bool is_fixed = !can_recompute(graph, node);
      for (const ValueId id : node.outputs) {
        maker_[id] = index;
        is_there_[id] = is_fixed || (is_there_[id] && (!dropped[id] || parts_[id].whole));
      }
    }
    plan_.values.assign(graph.values.size(), kNoBuffer);
    plan_.gradients = wholes_ = whole_gradients_ = plan_.values;
    gradient_set_by_caller_.resize(graph.values.size());
    for (const ValueId id : graph.outputs) gradient_set_by_caller_[id] = graph.force_backward;
  }

  Plan run() {
    const auto nodes = static_cast<int>(graph_.nodes.size());
    plan_.steps.reserve(3 * graph_.nodes.size());
    for (int node = 0; node < nodes; ++node) add_forward(node);
    plan_.forward_steps = nodes;
    for (int node = 0; node < nodes; ++node) seed_losses(node);
    for (int node = nodes - 1; node >= 0; --node) {
      if (graph_.nodes[node].runs_backward) add_backward(node);
    }
    if (in_place_) grant_in_place();
    return std::move(plan_);
  }

 private:
  // A layer's offer to write `fresh` over `old` in one step.
  struct Offer {
    int step;
    BufferId old;
    BufferId fresh;
  };

  BufferId new_buffer(Index floats, bool kept = false) {
    plan_.buffers.push_back({floats, kept});
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  std::vector<BufferId> new_buffers(const std::vector<Index>& sizes, bool kept = false) {
    std::vector<BufferId> buffers;
    buffers.reserve(sizes.size());
    for (const Index floats : sizes) buffers.push_back(new_buffer(floats, kept));
    return buffers;
  }

  BufferId new_buffer_like(ValueId id) {
    return new_buffer(graph_.values[id].floats(), graph_.values[id].kept);
  }

  // For a value or its gradient, whichever `wholes` holds. `same` is a buffer that it may simply
  // be.
  BufferId buffer_for(ValueId id, std::vector<BufferId>& wholes, BufferId same = kNoBuffer) {
    const Part& part = parts_[id];
    const ValueId whole = part.whole.value_or(id);
    if (wholes[whole] == kNoBuffer)
      wholes[whole] = whole == id && same != kNoBuffer ? same : new_buffer_like(whole);
    if (whole == id) return wholes[id];
    plan_.buffers.push_back({.whole = owner_of(wholes[whole]),
                             .first = plan_.buffers[wholes[whole]].first + part.first,
                             .gap = part.gap});
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  BufferId owner_of(BufferId id) const {
    return plan_.buffers[id].whole == kNoBuffer ? id : plan_.buffers[id].whole;
  }

  bool can_share_buffer(const Node& node) const {
    const auto& view = node.declaration.view;
    return in_place_ && view && view->kind == Declaration::View::Kind::kSame &&
           !graph_.values[node.inputs[0]].kept && !graph_.values[node.outputs[0]].kept;
  }

  int next_step() const { return static_cast<int>(plan_.steps.size()); }

  void add(Step step) {
    for_each_operand(step, [&](BufferId id) {
      for (Buffer* buffer : {&plan_.buffers[id], &plan_.buffers[owner_of(id)]}) {
        if (buffer->first_step < 0) buffer->first_step = next_step();
        buffer->last_step = next_step();
      }
    });
    plan_.steps.push_back(std::move(step));
  }

  void offer_in_place(const Step& step) {
    if (const auto& offer = needs_[step.node].in_place)
      offers_.push_back({next_step(), step.inputs[offer->input], step.outputs[offer->output]});
  }

  void add_forward(int index) {
    const Node& node = graph_.nodes[index];
    const Reservation& reservation = needs_[index];

    Step step{Step::Kind::kForward, index};
    for (const ValueId input : node.inputs) step.inputs.push_back(plan_.values[input]);
    const BufferId same = can_share_buffer(node) ? step.inputs[0] : kNoBuffer;
    for (const ValueId output : node.outputs) {
      step.outputs.push_back(plan_.values[output] = buffer_for(output, wholes_, same));
    }
    for (const Declaration::Output& output : node.declaration.outputs) {
      step.counts.push_back(output.counted ? new_buffer(output.shape.count(), true) : kNoBuffer);
    }
    saved_[index] = new_buffers(
        reservation.saved, graph_.interactive || (node.tuning.sealed && reservation.keeps_saved));
    step.saved = saved_[index];
    if (node.tuning.reads_sums) step.saved.push_back(saved_[maker_[node.inputs[0]]].back());
    step.scratch = new_buffers(reservation.forward_scratch);
    if (node.declaration.terms) {
      step.terms = new_buffer(terms_floats(reservation.device, *node.declaration.terms));
      step.loss_sums = new_buffer(kLossSumsFloats, true);
    }
    offer_in_place(step);
    add(std::move(step));
  }

  BufferId buffer_for_backward(ValueId id) {
    if (!is_there_[id]) recompute(maker_[id]);
    return plan_.values[id];
  }

  void recompute(int index) {
    const Node& node = graph_.nodes[index];
    Step step{node.declaration.normalizes ? Step::Kind::kRepeat : Step::Kind::kForwardAgain, index};
    for (const ValueId input : node.inputs) step.inputs.push_back(buffer_for_backward(input));
    for (const ValueId output : node.outputs) {
      plan_.values[output] = can_share_buffer(node) ? step.inputs[0] : new_buffer_like(output);
      step.outputs.push_back(plan_.values[output]);
      is_there_[output] = true;
    }
    if (step.kind == Step::Kind::kForwardAgain) {
      saved_[index] = new_buffers(needs_[index].saved);
      step.scratch = new_buffers(needs_[index].forward_scratch);
    }
    step.saved = saved_[index];
    offer_in_place(step);
    add(std::move(step));
  }

  std::vector<BufferId> buffers_for_backward(const std::vector<ValueId>& values,
                                             const std::optional<std::vector<int>>& read) {
    std::vector<BufferId> buffers(values.size(), kNoBuffer);
    for (int i = 0; i < std::ssize(values); ++i) {
      if (is_among(i, read)) buffers[i] = buffer_for_backward(values[i]);
    }
    return buffers;
  }

  void seed(int node, ValueId id) {
    plan_.gradients[id] = new_buffer_like(id);
    add({.kind = Step::Kind::kSeed, .node = node, .value = id, .outputs = {plan_.gradients[id]}});
  }

  void seed_losses(int index) {
    const Node& node = graph_.nodes[index];
    for (const ValueId output : node.outputs) {
      if (node.runs_backward && graph_.values[output].loss_weight != 0) seed(index, output);
    }
  }

  BufferId gradient_of_output(int node, ValueId id) {
    if (plan_.gradients[id] != kNoBuffer) return plan_.gradients[id];
    if (gradient_set_by_caller_[id]) {
      plan_.gradients[id] = new_buffer_like(id);
    } else {
      seed(node, id);
    }
    return plan_.gradients[id];
  }

  void add_backward(int index) {
    const Node& node = graph_.nodes[index];
    const Reservation& reservation = needs_[index];

    Step step{Step::Kind::kBackward, index};
    step.inputs = buffers_for_backward(node.inputs, reservation.backward_inputs);
    step.outputs = buffers_for_backward(node.outputs, reservation.backward_outputs);
    step.saved = saved_[index];
    if (node.tuning.sums_output) step.saved.pop_back();
    step.loss_sums = plan_.steps[index].loss_sums;
    step.scratch = new_buffers(reservation.backward_scratch);
    for (const ValueId output : node.outputs) {
      step.output_gradients.push_back(gradient_of_output(index, output));
    }

    // Most layers overwrite, so every share of a gradient but the first needs a buffer of its own.
    const BufferId same = can_share_buffer(node) ? step.output_gradients[0] : kNoBuffer;
    std::vector<Step> sums;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      BufferId& total = plan_.gradients[input];
      if (!node.wants_input_gradient[i]) {
        step.input_gradients.push_back(kNoBuffer);
      } else if (total == kNoBuffer) {
        step.input_gradients.push_back(total = buffer_for(input, whole_gradients_, same));
      } else if (i == 0 && in_place_ && node.declaration.adds_gradient) {
        step.input_gradients.push_back(total);
        step.adds = true;
      } else {
        step.input_gradients.push_back(
            same != kNoBuffer ? same : new_buffer(graph_.values[input].floats()));
        sums.push_back({.kind = Step::Kind::kAccumulate,
                        .node = index,
                        .value = input,
                        .inputs = {step.input_gradients.back()},
                        .outputs = {total}});
      }
    }
    if (const auto& offer = reservation.gradient_in_place;
        offer && step.input_gradients[offer->input] != kNoBuffer) {
      offers_.push_back(
          {next_step(), step.output_gradients[offer->output], step.input_gradients[offer->input]});
    }
    add(std::move(step));
    for (Step& sum : sums) add(std::move(sum));
  }

  void grant_in_place() {
    for (const Offer& offer : offers_) {
      const Buffer& old = plan_.buffers[offer.old];
      Buffer& fresh = plan_.buffers[offer.fresh];
      int uses = 0;
      for_each_operand(plan_.steps[offer.step],
                       [&](BufferId id) { uses += owner_of(id) == offer.old; });
      const bool is_new = fresh.first_step == offer.step && fresh.whole == kNoBuffer;
      if (old.last_step == offer.step && uses == 1 && is_new && !old.kept && !fresh.kept) {
        fresh.continues = offer.old;
      }
    }
  }

  const Graph& graph_;
  const std::vector<Reservation>& needs_;
  bool in_place_;
  std::vector<Part> parts_;
  Plan plan_;
  std::vector<BufferId> wholes_;  // For each value that is no part of another.
  std::vector<BufferId> whole_gradients_;
  std::vector<bool> is_there_;  // For each value, whether backward can read it without more ado.
  std::vector<int> maker_;
  std::vector<std::vector<BufferId>> saved_;  // By each node's latest forward step.
  std::vector<Offer> offers_;
  std::vector<bool> gradient_set_by_caller_;
};

}  // namespace

Reservation reserve_for(const Node& node, Device& device, std::vector<Shape> inputs,
                        std::vector<Shape> outputs) {
  Reservation reservation{device,
                          node.layout,
                          std::move(inputs),
                          std::move(outputs),
                          node.wants_input_gradient,
                          node.wants_weight_gradient,
                          node.tuning};
  try {
    node.layer->reserve(reservation);
  } catch (const Error& error) {
    throw Error(blame_layer(error, node.name, node.where));
  }
  return reservation;
}

std::vector<Reservation> reserve_all(const Graph& graph, Device& device) {
  const auto shapes_of = [&](const std::vector<ValueId>& ids) {
    std::vector<Shape> shapes;
    shapes.reserve(ids.size());
    for (const ValueId id : ids) shapes.push_back(graph.values[id].shape);
    return shapes;
  };
  std::vector<Reservation> needs;
  needs.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes)
    needs.push_back(reserve_for(node, device, shapes_of(node.inputs), shapes_of(node.outputs)));
  return needs;
}

bool can_recompute(const Graph& graph, const Node& node) {
  const Declaration& declared = node.declaration;
  const bool is_pure = declared.samples_apart && !declared.terms && declared.host_values == 0 &&
                       std::ranges::none_of(declared.weights, &Declaration::Weight::is_statistic) &&
                       std::ranges::none_of(declared.outputs, &Declaration::Output::counted);
  return !node.inputs.empty() && (is_pure || node.declaration.normalizes) &&
         std::ranges::none_of(node.outputs, [&](ValueId id) { return graph.values[id].kept; });
}

std::vector<bool> read_by_backward(const Graph& graph, const std::vector<Reservation>& needs) {
  std::vector<bool> is_read(graph.values.size());
  const auto mark = [&](const std::vector<ValueId>& values, const auto& read) {
    for (int i = 0; i < std::ssize(values); ++i) {
      if (is_among(i, read)) is_read[values[i]] = true;
    }
  };
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!graph.nodes[index].runs_backward) continue;
    mark(graph.nodes[index].inputs, needs[index].backward_inputs);
    mark(graph.nodes[index].outputs, needs[index].backward_outputs);
  }
  return is_read;
}

Plan schedule(const Graph& graph, const std::vector<Reservation>& needs,
              const std::vector<bool>& dropped, bool in_place, std::vector<Part> parts) {
  return Scheduler(graph, needs, dropped, in_place, std::move(parts)).run();
}

}  // namespace lungo
