// LSTM, and LSTMUnit, which is its cell alone.
#include "layers/recurrent/recurrent.hpp"

namespace lungo {
namespace {

constexpr int kLstmGates = 4;

// In the order in which a stream's gates lie.
struct Gates {
  float input;
  float forget;
  float output;
  float update;
};

LUNGO_KERNEL Gates activate(const Cell& cell, Index stream, Index unit) {
  const Index units = cell.units.columns;
  const float* gates = cell.gates + stream * kLstmGates * units + unit;
  return {sigmoid(gates[0]), sigmoid(gates[units]), sigmoid(gates[2 * units]),
          std::tanh(gates[3 * units])};
}

// Zero where a sequence begins, even if the memory is not finite.
LUNGO_KERNEL float recalled(const Cell& cell, Index stream, Index i) {
  return cell.continues[stream] == 0 ? 0 : cell.continues[stream] * cell.memory_before[i];
}

LUNGO_KERNEL void lstm_cell(Index stream, Index unit, const Cell& cell) {
  const Index i = stream * cell.units.columns + unit;
  const Gates gates = activate(cell, stream, unit);
  const float memory = gates.forget * recalled(cell, stream, i) + gates.input * gates.update;
  cell.memory[i] = memory;
  cell.hidden[i] = gates.output * std::tanh(memory);
}

LUNGO_KERNEL void lstm_cell_backward(Index stream, Index unit, const Cell& cell,
                                     const CellGradients& d) {
  const Index units = cell.units.columns;
  const Index i = stream * units + unit;
  const Gates gates = activate(cell, stream, unit);
  const float shown = std::tanh(cell.memory[i]);
  const float dmemory = d.memory[i] + d.hidden[i] * gates.output * (1 - shown * shown);
  if (d.memory_before != nullptr) {
    d.memory_before[i] = dmemory * gates.forget * cell.continues[stream];
  }
  if (d.gates == nullptr) return;
  float* dgates = d.gates + stream * kLstmGates * units + unit;
  dgates[0] = dmemory * gates.update * gates.input * (1 - gates.input);
  dgates[units] = dmemory * recalled(cell, stream, i) * gates.forget * (1 - gates.forget);
  dgates[2 * units] = d.hidden[i] * shown * gates.output * (1 - gates.output);
  dgates[3 * units] = dmemory * gates.input * (1 - gates.update * gates.update);
}

class Lstm : public Recurrent {
 public:
  explicit Lstm(const LayerSpec& spec) : Recurrent(spec, kLstmGates, 2) {}

 private:
  void step(Device& device, const Cell& cell) const override {
    parallel_for<lstm_cell>(device, cell.units, cell);
  }
  void step_backward(Device& device, const Cell& cell,
                     const CellGradients& gradients) const override {
    parallel_for<lstm_cell_backward>(device, cell.units, cell, gradients);
  }
};

class LstmUnit : public Layer {
 public:
  void declare(Declaration& d) const override {
    const Shape& memory = d.inputs[0];
    if (memory.rank() != 3 || memory[0] != 1 ||
        d.inputs[1] != memory.with(2, kLstmGates * memory[2]) ||
        d.inputs[2] != memory.slice(0, 2)) {
      throw Error("its bottoms need the shapes 1xNxD, 1xNx4D and 1xN",
                  "give the memory, the four gates' inputs, and 0 or 1 for each of the N streams");
    }
    d.output(memory);
    d.output(memory);
    d.inputs_without_gradient = {2};
  }

  void forward(const Context& c) const override {
    const Cell cell = cell_of(c);
    parallel_for<lstm_cell>(c.device, cell.units, cell);
  }

  void backward(const Context& c) const override {
    const Cell cell = cell_of(c);
    parallel_for<lstm_cell_backward>(
        c.device, cell.units, cell,
        CellGradients{c.output_gradients[1].data, c.output_gradients[0].data,
                      c.input_gradients[0].data, c.input_gradients[1].data});
  }

 private:
  static Cell cell_of(const Context& c) {
    return {.units = {c.inputs[0].shape[1], c.inputs[0].shape[2]},
            .continues = c.inputs[2].data,
            .gates = c.inputs[1].data,
            .memory_before = c.inputs[0].data,
            .memory = c.outputs[0].data,
            .hidden = c.outputs[1].data};
  }
};

const RegisterLayer<Lstm> kLstm(
    {.name = "LSTM",
     .summary = "Long short-term memory over steps x streams, which starts afresh where the second "
                "bottom is 0.",
     .inputs = {2, 5},
     .outputs = {1, 3},
     .options = {"recurrent_param"},
     .schema = R"(
  optional uint32 num_output = 1 [default = 0];  // The size of the hidden state.
  optional FillerParameter weight_filler = 2;  // The first weights. By default 0.
  optional FillerParameter bias_filler = 3;  // The first biases. By default 0.
  optional bool debug_info = 4 [default = false];  // Ignored.
  // Takes the first states as bottoms, and gives the last as tops.
  optional bool expose_hidden = 5 [default = false];)",
     .cases = Recurrent::add_cases<2>});

const RegisterLayer<LstmUnit> kLstmUnit(
    {.name = "LSTMUnit",
     .summary = "One step of an LSTM, from its memory and its gates' inputs to its memory and its "
                "hidden state.",
     .inputs = {3},
     .outputs = {2},
     .cases = [](Cases& c) {
       c.add("plain", "", {normal({1, 5, 3}), normal({1, 5, 12}), labels({1, 5}, 2, 1)}, 2);
     }});

}  // namespace
}  // namespace lungo
