#include "runtime/executor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/elementwise.hpp"
#include "layer/sample_fault.hpp"

namespace lungo {
namespace {

void require_within_plan(bool holds, const char* what) {
  if (holds) return;
  throw Error(fmt::format("in this pass, {} would not fit what was planned", what),
              "check which axis of its bottoms depends on data; a batch of tall images has only "
              "the room of wide ones");
}

}  // namespace

Executor::Executor(const Graph& graph, const Plan& plan, Backend& device, const Weights& weights,
                   float* arena, Random random)
    : graph_(graph),
      plan_(plan),
      device_(device),
      weights_(weights),
      random_(random),
      memory_(graph, plan, device, arena),
      bad_label_(device.allocate(kBadLabelFloats, "the check of labels")),
      has_saved_(graph.nodes.size()) {
  device.zero(bad_label_.get(), kBadLabelFloats);
  for (const Value& value : graph.values) shapes_.push_back(value.shape);
  for (const Node& node : graph.nodes) {
    needs_.push_back({node.declaration.terms.value_or(0)});
    const Seeds seeds{random.fork(node.identity).fork(0), random.fork(0)};
    states_.push_back(node.layer->make_state(device, seeds));
  }
}

Tensor Executor::tensor(BufferId buffer, ValueId id) const {
  return memory_.tensor(buffer, shapes_[id], graph_.values[id].type, graph_.values[id].layout);
}

Index Executor::floats_of(ValueId id) const {
  return floats_for(shapes_[id].count(), graph_.values[id].type);
}

// A kept value can be read at any time. Others get their room when a step uses them.
void Executor::set_shape(ValueId id, const Shape& shape) {
  const Value& value = graph_.values[id];
  require_within_plan(!value.depends_on_data
                          ? shape == value.shape
                          : graph_.unbounded || shape.count() <= value.shape.count(),
                      "a top");
  if (value.layout == Layout::kChannelsLast && shape.rank() != 4)
    throw Error(
        fmt::format("`{}` had 4 axes, and would now have shape {}", value.name, shape.str()),
        "keep the number of axes");
  if (const BufferId buffer = plan_.values[id]; plan_.buffers[buffer].gap > 0)
    require_within_plan(shape[1] == value.shape[1], "a top");
  if (value.kept) {
    const Index floats = floats_for(shape.count(), value.type);
    memory_.make_room(plan_.values[id], floats);
    memory_.make_room(plan_.gradients[id], floats);
  }
  shapes_[id] = shape;
}

void Executor::reshape(int index) {
  const Node& node = graph_.nodes[index];
  try {
    follow_shapes(index);
  } catch (const Error& error) {
    throw Error(blame_layer(error, node.name, node.where));
  }
}

std::vector<std::pair<ValueId, Tensor>> Executor::written_by(const Step& step) const {
  const Node& node = graph_.nodes[step.node];
  const bool is_backward = step.kind == Step::Kind::kBackward;
  if (!is_backward && step.kind != Step::Kind::kForward) return {};
  const std::vector<ValueId>& values = is_backward ? node.inputs : node.outputs;
  std::vector<std::pair<ValueId, Tensor>> written;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (const Tensor one =
            tensor((is_backward ? step.input_gradients : step.outputs)[i], values[i]))
      written.emplace_back(values[i], one);
  }
  return written;
}

void Executor::run(const Step& step, const Pass& pass) {
  const Node& node = graph_.nodes[step.node];
  const bool waits = device_.options().wait_after_each_layer;
  if (waits) device_.wait();  // A fault of the solver's is no layer's.
  try {
    queue(step, pass);
    if (waits) device_.wait();
  } catch (const DeviceFault& fault) {
    // Without the waits, it comes from some earlier layer and not from this one.
    if (!waits) throw;
    const Error error(fmt::format("in its {} pass, {}",
                                  step.kind == Step::Kind::kForward ? "forward" : "backward",
                                  fault.diagnostics().front().message),
                      "run `lungo selftest --gpu=N`, and this command under compute-sanitizer");
    throw Error(blame_layer(error, node.name, node.where));
  } catch (const SampleFault&) {
    throw;  // For the net, which can name the record.
  } catch (const Error& error) {
    throw Error(blame_layer(error, node.name, node.where));
  }
}

void Executor::queue(const Step& step, const Pass& pass) {
  switch (step.kind) {
    case Step::Kind::kForward:
    case Step::Kind::kForwardAgain:
      return forward(step, pass);
    case Step::Kind::kBackward:
      return backward(step, pass);
    case Step::Kind::kRepeat: {
      Context context = lend(step, pass, {});
      context.repeats = true;
      return graph_.nodes[step.node].layer->forward(context);
    }
    case Step::Kind::kSeed:
      // Only a weight of 0 meets bf16, and it has the same bits there.
      memory_.make_room(step.outputs[0], floats_of(step.value));
      return fill(device_, floats_of(step.value), graph_.values[step.value].loss_weight,
                  address(step.outputs[0]));
    case Step::Kind::kAccumulate: {
      const Tensor total = tensor(step.outputs[0], step.value);
      return apply_epilogue(device_, ChannelView::of(total.shape, total.layout), total,
                            {.addend = tensor(step.inputs[0], step.value)}, total);
    }
  }
}

void Executor::forward(const Step& step, const Pass& pass) {
  const Node& node = graph_.nodes[step.node];
  if (node.declaration.find_shapes) {
    const std::vector<Shape> shapes = node.declaration.find_shapes(lend(step, pass, {}));
    for (std::size_t i = 0; i < shapes.size(); ++i) set_shape(node.outputs[i], shapes[i]);
  } else {
    follow_shapes(step.node);
  }
  const Needs& needs = needs_[step.node];
  Context context = lend(step, pass, needs.forward_scratch);
  if (const auto& labels = node.declaration.labels) {
    look_for_bad_label(device_, context.inputs[labels->input], *labels, step.node, pass.turn,
                       reinterpret_cast<BadLabel*>(bad_label_.get()));
  }
  if (step.terms != kNoBuffer) {
    memory_.make_room(step.terms, terms_floats(device_, needs.terms));
    context.terms = terms_in(address(step.terms), needs.terms);
  }
  bind(lent_.counts, step.counts, node.outputs, node.layout);
  context.counts = lent_.counts;
  context.has_saved = has_saved_[step.node];

  node.layer->forward(context);

  has_saved_[step.node] =
      node.tuning.sealed && !step.saved.empty() && plan_.buffers[step.saved[0]].kept;
  if (step.terms != kNoBuffer) {
    total_terms(device_, address(step.terms), needs.terms,
                reinterpret_cast<LossSums*>(address(step.loss_sums)), context.outputs[0].data);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    require_within_plan(
        floats_for(context.outputs[i].count(), graph_.values[node.outputs[i]].type) <=
            memory_.floats(step.outputs[i]),
        "a top");
    set_shape(node.outputs[i], context.outputs[i].shape);
  }
}

void Executor::backward(const Step& step, const Pass& pass) {
  const Node& node = graph_.nodes[step.node];
  Context context = lend(step, pass, needs_[step.node].backward_scratch);
  bind(lent_.input_gradients, step.input_gradients, node.inputs, node.layout);
  bind(lent_.output_gradients, step.output_gradients, node.outputs, node.layout);
  lent_.weight_gradients = lent_.weights;
  for (std::size_t i = 0; i < node.weights.size(); ++i) {
    lent_.weight_gradients[i].data =
        node.wants_weight_gradient[i] ? weights_.gradient(node.weights[i]).data : nullptr;
  }
  context.input_gradients = lent_.input_gradients;
  context.output_gradients = lent_.output_gradients;
  context.weight_gradients = lent_.weight_gradients;
  if (step.loss_sums != kNoBuffer) {
    auto* loss_sums = reinterpret_cast<LossSums*>(address(step.loss_sums));
    share_gradient(device_, context.output_gradients[0].data, loss_sums);
    context.term_gradient = &loss_sums->term_gradient;
  }
  context.adds_gradient = step.adds;
  node.layer->backward(context);
}

// Asks the layer again what it makes of its inputs, if their shapes can differ from the plan's.
void Executor::follow_shapes(int index) {
  const Node& node = graph_.nodes[index];
  const auto varies = [&](ValueId id) { return graph_.values[id].depends_on_data; };
  if (std::ranges::none_of(node.outputs, varies)) return;

  std::vector<Shape> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(shapes_[input]);
  const Declaration now = declaration_for(node, std::move(inputs));
  std::vector<Shape> outputs;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (!now.outputs[i].set_by_caller || !graph_.interactive)
      set_shape(node.outputs[i], now.outputs[i].shape);
    outputs.push_back(shapes_[node.outputs[i]]);
  }
  for (std::size_t i = 0; i < now.weights.size(); ++i) {
    const Shape& held = node.declaration.weights[i].shape;
    if (now.weights[i].shape == held) continue;
    throw Error(
        fmt::format("its bottom now has shape {}, for which its weights would be {} and not {}",
                    now.inputs[0].str(), now.weights[i].shape.str(), held.str()),
        "keep to the size that the net was made for");
  }
  Reservation reservation = reserve_for(node, device_, now.inputs, std::move(outputs));
  if (!graph_.unbounded) {
    require_within_plan(now.terms <= node.declaration.terms, "its terms");
    for (std::size_t i = 0; i < reservation.saved.size(); ++i) {
      const Index planned = memory_.floats(plan_.steps[index].saved.at(i));
      require_within_plan(reservation.saved[i] <= planned, "what it saves");
    }
  }
  needs_[index] = {now.terms.value_or(0), std::move(reservation.forward_scratch),
                   std::move(reservation.backward_scratch), std::move(reservation.saved)};
}

void Executor::bind(std::vector<Tensor>& tensors, const std::vector<BufferId>& buffers,
                    const std::vector<ValueId>& values, Layout layout) {
  tensors.clear();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    memory_.make_room(buffers[i], floats_of(values[i]));
    Tensor& one = tensors.emplace_back(tensor(buffers[i], values[i]));
    // What lies the same in both layouts is never converted.
    if (one.shape.rank() == 4 && !layouts_differ(one.shape)) one.layout = layout;
  }
}

Context Executor::lend(const Step& step, const Pass& pass,
                       const std::vector<Index>& scratch_needs) {
  const Node& node = graph_.nodes[step.node];
  bind(lent_.inputs, step.inputs, node.inputs, node.layout);
  bind(lent_.outputs, step.outputs, node.outputs, node.layout);
  lent_.weights.clear();
  for (std::size_t i = 0; i < node.weights.size(); ++i) {
    lent_.weights.push_back(weights_.value(node.weights[i]));
    // A permissively shared weight has a shape for each layer.
    if (i < node.declaration.weights.size())
      lent_.weights[i].shape = node.declaration.weights[i].shape;
  }
  lent_.saved.clear();
  const std::vector<Index>& saved = needs_[step.node].saved;
  for (std::size_t i = 0; i < std::min(saved.size(), step.saved.size()); ++i)
    memory_.make_room(step.saved[i], saved[i]);
  for (const BufferId id : step.saved) lent_.saved.push_back({address(id), {memory_.floats(id)}});
  lend_scratch(step, scratch_needs);
  return {device_,           node.layout,   random_.fork(node.identity).fork(pass.batch + 1),
          lent_.inputs,      lent_.outputs, lent_.weights,
          lent_.saved,       lent_.scratch, state(step.node),
          pass.first_sample, node.tuning};
}

// A convolver may want more workspace for a smaller problem than for the bound. That is rare, and
// is served from outside the arena.
void Executor::lend_scratch(const Step& step, const std::vector<Index>& needs) {
  lent_.scratch.clear();
  bool fits = needs.size() <= step.scratch.size();
  for (std::size_t i = 0; i < step.scratch.size(); ++i) {
    const Index planned = plan_.buffers[step.scratch[i]].floats;
    lent_.scratch.push_back({address(step.scratch[i]), {planned}});
    fits = fits && (i >= needs.size() || needs[i] <= planned);
  }
  if (fits) return;

  Index total = 0;
  for (const Index floats : needs) total += aligned(floats);
  if (total > spill_floats_) {
    // A GPU may still be using the last. It stays, and by doubling all those take less than this.
    if (device_.is_gpu()) {
      total = std::max(total, 2 * spill_floats_);
    } else {
      spills_.clear();
    }
    spill_floats_ = 0;
    spills_.push_back(device_.allocate(total, "its workspace"));
    spill_floats_ = total;
  }
  lent_.scratch.clear();
  float* next = spills_.back().get();
  for (const Index floats : needs) {
    lent_.scratch.push_back({next, {floats}});
    next += aligned(floats);
  }
}

}  // namespace lungo
