#include "layers/recurrent/recurrent.hpp"

#include <fmt/core.h>

#include "device/backend.hpp"
#include "device/elementwise.hpp"

namespace lungo {
namespace {

// The states have a slot for the start and one for each step. kHeld has, for each step, the hidden
// state that it reads: that of the step before, or zeros where a sequence begins.
enum Saved { kHidden, kMemory, kGates, kHeld };
enum BackwardScratch {
  kHiddenGradients,
  kMemoryGradient,
  kGateGradients,
  kOneStep,  // Room for the gates of one step.
  kSums,
};

constexpr int kStaticInput = 2;
constexpr int kStaticWeights = 2;

// Zero even if the state is not finite, so that a new sequence starts clean.
constexpr float held(float state, float continues) {
  return continues == 0 ? 0 : continues * state;
}

LUNGO_KERNEL void hold(Index stream, Index unit, Index units, const float* continues,
                       const float* hidden, float* result) {
  result[stream * units + unit] = held(hidden[stream * units + unit], continues[stream]);
}

LUNGO_KERNEL void hold_backward(Index stream, Index unit, Index units, const float* continues,
                                const float* gradient, float* total) {
  total[stream * units + unit] += held(gradient[stream * units + unit], continues[stream]);
}

// A step that is skipped for not being finite must not spoil the next.
LUNGO_KERNEL void carry(Index i, const float* last, float* carried) {
  carried[i] = last[i] * 0 == 0 ? last[i] : 0;
}

// The last states of the pass before. The first pass, which knows the streams, allocates it.
struct Carried : State {
  void resize(Device& device, Index count) {
    backend(device).wait();  // Queued work may still use the old memory.
    states = backend(device).allocate(count, "its hidden state");
    floats = count;
  }

  std::vector<float> save(Device& device) const override {
    return floats == 0 ? std::vector<float>{} : backend(device).to_host(states.get(), floats);
  }

  void restore(Device& device, std::span<const float> values) override {
    floats = 0;
    if (values.empty()) return;
    resize(device, std::ssize(values));
    device.write(values, states.get());
  }

  Memory states;
  Index floats = 0;
};

}  // namespace

void apply_weights(Device& device, Index rows, const float* x, const Tensor& w, bool adds,
                   float* y) {
  device.multiply({.m = rows,
                   .n = w.shape[0],
                   .k = w.shape[1],
                   .transpose_b = true,
                   .beta = adds ? 1.0F : 0.0F},
                  x, w.data, y);
}

void apply_weights_backward(Device& device, Index rows, const float* x, const Tensor& w,
                            const float* dy, float* dw, float* dx) {
  if (dw != nullptr) {
    device.multiply({.m = w.shape[0], .n = w.shape[1], .k = rows, .transpose_a = true, .beta = 1},
                    dy, x, dw);
  }
  if (dx != nullptr) device.multiply({.m = rows, .n = w.shape[1], .k = w.shape[0]}, dy, w.data, dx);
}

// The sizes of one pass, and where each step lies in what it saves.
struct Recurrent::Pass {
  Pass(const Recurrent& layer, const Context& c)
      : steps(c.inputs[0].shape[0]),
        units{c.inputs[0].shape[1], layer.units_},
        state_floats(units.rows * units.columns),
        gate_floats(units.rows * layer.gates_),
        has_memory(layer.states_ > 1),
        continues(c.inputs[1].data),
        saved(c.saved) {}

  Index rows() const { return steps * units.rows; }
  float* state(int which, Index slot) const { return saved[which].data + slot * state_floats; }
  float* gates(Index t) const { return saved[kGates].data + t * gate_floats; }

  Cell cell(Index t) const {
    return {units,
            continues + t * units.rows,
            gates(t),
            has_memory ? state(kMemory, t) : nullptr,
            has_memory ? state(kMemory, t + 1) : nullptr,
            state(kHidden, t + 1)};
  }

  Index steps;
  Grid units;
  Index state_floats;
  Index gate_floats;
  bool has_memory;
  const float* continues;
  std::span<const Tensor> saved;
};

Recurrent::Recurrent(const LayerSpec& spec, int gates, int states)
    : params_(spec.params.child("recurrent_param")),
      units_(params_.get<Index>("num_output")),
      gates_(gates * units_),
      states_(states),
      exposed_(params_.get<bool>("expose_hidden")) {
  if (units_ < 1) {
    throw Error(params_.where("num_output"), "it needs a `num_output` of 1 or more",
                "set it to the size of the hidden state");
  }
  const int exposed = exposed_ ? states : 0;
  has_static_ = spec.inputs == 3 + exposed;
  if ((!has_static_ && spec.inputs != 2 + exposed) || spec.outputs != 1 + exposed) {
    throw Error(params_.where("expose_hidden"),
                fmt::format("{} `expose_hidden` it needs {} or {} bottoms and {} {}",
                            exposed_ ? "with" : "without", 2 + exposed, 3 + exposed, 1 + exposed,
                            exposed_ ? "tops" : "top"),
                "give the sequence, the markers of where it continues, perhaps a static input, and "
                "then any exposed states");
  }
}

void Recurrent::check_inputs(const std::vector<Shape>& inputs) const {
  const Shape& x = inputs[0];
  if (inputs[1] != x.slice(0, 2)) {
    throw Error(fmt::format("its second bottom needs shape {}", x.slice(0, 2).str()),
                "give it one value for each step and stream: 0 where a sequence begins, else 1");
  }
  if (has_static_ && (inputs[kStaticInput].rank() == 0 || inputs[kStaticInput][0] != x[1])) {
    throw Error(fmt::format("its static input needs a first axis of {}", x[1]),
                "give it one sample for each stream");
  }
  const Shape state{1, x[1], units_};
  for (int i = first_state_input(); i < std::ssize(inputs); ++i) {
    if (inputs[i] == state) continue;
    throw Error(fmt::format("its first states need shape {}", state.str()),
                "give them `num_output` values for each stream");
  }
}

void Recurrent::declare_weights(Declaration& d, Index outputs, Index inputs, bool with_bias) const {
  d.weight({outputs, inputs}, Filler(params_.child("weight_filler")));
  if (with_bias) d.weight({outputs}, Filler(params_.child("bias_filler")));
}

void Recurrent::declare(Declaration& d) const {
  d.require_rank(2);
  check_inputs(d.inputs);
  const Shape& x = d.inputs[0];
  declare_weights(d, gates_, x.count(2), true);
  if (has_static_) declare_weights(d, gates_, d.inputs[kStaticInput].count(1), false);
  declare_weights(d, gates_, units_, false);

  d.output({x[0], x[1], units_});
  for (int i = 0; exposed_ && i < states_; ++i) d.output({1, x[1], units_});
  d.inputs_without_gradient = {1};
  const auto reads = static_cast<double>(x.count() + d.outputs[0].shape.count() +
                                         (has_static_ ? d.inputs[kStaticInput].count() : 0));
  d.flops = 2 * reads * static_cast<double>(gates_);
}

void Recurrent::reserve(Reservation& r) const {
  const Index steps = r.inputs[0][0];
  const Index streams = r.inputs[0][1];
  const Index state = streams * units_;
  const Index gates = streams * gates_;
  r.saved = {(steps + 1) * state, states_ > 1 ? (steps + 1) * state : 0, steps * gates,
             steps * state};
  r.forward_scratch = {has_static_ ? gates : 0};
  r.backward_scratch = {(steps + 1) * state, state, steps * gates, gates,
                        std::max(sum_scratch_floats(r.device, {steps * streams, gates_, 1}),
                                 sum_scratch_floats(r.device, {steps, gates, 1}))};
  r.backward_outputs.emplace();
}

std::unique_ptr<State> Recurrent::make_state(Device& /*device*/, const Seeds& /*seeds*/) const {
  return exposed_ ? nullptr : std::make_unique<Carried>();
}

void Recurrent::start_states(const Context& c, const Pass& pass) const {
  auto* carried = static_cast<Carried*>(c.state);
  const Index floats = states_ * pass.state_floats;
  if (!exposed_ && carried->floats != floats) {
    carried->resize(c.device, floats);
    c.device.zero(carried->states.get(), floats);
  }
  for (int i = 0; i < states_; ++i) {
    c.device.copy(exposed_ ? c.inputs[first_state_input() + i].data
                           : carried->states.get() + i * pass.state_floats,
                  pass.state(i, 0), pass.state_floats);
  }
}

void Recurrent::finish_states(const Context& c, const Pass& pass) const {
  auto* carried = static_cast<Carried*>(c.state);
  for (int i = 0; i < states_; ++i) {
    const float* last = pass.state(i, pass.steps);
    if (exposed_) {
      c.device.copy(last, c.outputs[1 + i].data, pass.state_floats);
    } else {
      parallel_for<carry>(c.device, pass.state_floats, last,
                          carried->states.get() + i * pass.state_floats);
    }
  }
}

void Recurrent::forward(const Context& c) const {
  const Pass pass(*this, c);
  if (pass.state_floats == 0) return;
  start_states(c, pass);

  // What does not depend on the step before is done for all steps at once.
  float* gates = pass.gates(0);
  apply_weights(c.device, pass.rows(), c.inputs[0].data, c.weights[0], false, gates);
  apply_epilogue(c.device, {pass.rows(), gates_, 1}, gates, {.shift = c.weights[1].data}, gates);
  if (has_static_) {
    float* constant = c.scratch[0].data;
    apply_weights(c.device, pass.units.rows, c.inputs[kStaticInput].data, c.weights[kStaticWeights],
                  false, constant);
    apply_epilogue(c.device, {pass.steps, pass.gate_floats, 1}, gates, {.shift = constant}, gates);
  }

  for (Index t = 0; t < pass.steps; ++t) {
    const Cell cell = pass.cell(t);
    parallel_for<hold>(c.device, pass.units, units_, cell.continues, pass.state(kHidden, t),
                       pass.state(kHeld, t));
    apply_weights(c.device, pass.units.rows, pass.state(kHeld, t), c.weights[hidden_weights()],
                  true, pass.gates(t));
    step(c.device, cell);
  }
  emit(c, pass.state(kHidden, 1));
  finish_states(c, pass);
}

// Leaves the gradients of all gates in scratch, and gives exposed first states theirs.
void Recurrent::backward_through_time(const Context& c, const Pass& pass) const {
  const Index size = pass.state_floats;
  float* hidden = c.scratch[kHiddenGradients].data;
  float* memory = c.scratch[kMemoryGradient].data;
  float* held_gradient = c.scratch[kOneStep].data;
  c.device.zero(hidden, size);
  c.device.zero(memory, size);
  emit_backward(c, pass.state(kHidden, 1), hidden + size);
  const std::array<float*, 2> last = {hidden + pass.steps * size, memory};
  for (int i = 0; exposed_ && i < states_; ++i) {
    combine(c.device, size, 1, last[i], 1, c.output_gradients[1 + i].data, last[i]);
  }

  for (Index t = pass.steps - 1; t >= 0; --t) {
    const Cell cell = pass.cell(t);
    float* gates = c.scratch[kGateGradients].data + t * pass.gate_floats;
    step_backward(c.device, cell, {hidden + (t + 1) * size, memory, memory, gates});
    apply_weights_backward(c.device, pass.units.rows, nullptr, c.weights[hidden_weights()], gates,
                           nullptr, held_gradient);
    parallel_for<hold_backward>(c.device, pass.units, units_, cell.continues, held_gradient,
                                hidden + t * size);
  }

  for (int i = 0; exposed_ && i < states_; ++i) {
    const Tensor& first = c.input_gradients[first_state_input() + i];
    if (first) c.device.copy(i == kHidden ? hidden : memory, first.data, size);
  }
}

void Recurrent::backward(const Context& c) const {
  const Pass pass(*this, c);
  if (pass.state_floats == 0) return;
  backward_through_time(c, pass);

  const float* gates = c.scratch[kGateGradients].data;
  apply_weights_backward(c.device, pass.rows(), c.inputs[0].data, c.weights[0], gates,
                         c.weight_gradients[0].data, c.input_gradients[0].data);
  if (float* bias = c.weight_gradients[1].data) {
    add_channel_sums(c.device, {pass.rows(), gates_, 1}, gates, 1, bias, c.scratch[kSums]);
  }
  apply_weights_backward(c.device, pass.rows(), pass.state(kHeld, 0), c.weights[hidden_weights()],
                         gates, c.weight_gradients[hidden_weights()].data, nullptr);
  if (!has_static_) return;
  float* constant = c.scratch[kOneStep].data;
  c.device.zero(constant, pass.gate_floats);
  add_channel_sums(c.device, {pass.steps, pass.gate_floats, 1}, gates, 1, constant,
                   c.scratch[kSums]);
  apply_weights_backward(
      c.device, pass.units.rows, c.inputs[kStaticInput].data, c.weights[kStaticWeights], constant,
      c.weight_gradients[kStaticWeights].data, c.input_gradients[kStaticInput].data);
}

void Recurrent::emit(const Context& c, const float* hidden) const {
  c.device.copy(hidden, c.outputs[0].data, c.outputs[0].count());
}

void Recurrent::emit_backward(const Context& c, const float* /*hidden*/, float* gradient) const {
  c.device.copy(c.output_gradients[0].data, gradient, c.output_gradients[0].count());
}

}  // namespace lungo
