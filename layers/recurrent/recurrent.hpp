// What RNN and LSTM share: everything but the cell.
//
// Bottoms: x (steps x streams x ...), `cont` (steps x streams), which is 0 where a sequence begins,
// perhaps a static input (streams x ...), and with `expose_hidden` the first states. Tops: the
// output, and with `expose_hidden` the last states. Otherwise a pass goes on from the one before.
//
// Weights, in Caffe's order: from x, the bias, from any static input, from the hidden state, and
// then those that the subclass declares.
#pragma once

#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {

/// One step of every stream. Only an LSTM has a memory beside its hidden state.
struct Cell {
  Grid units;  ///< Streams x `num_output`.
  const float* continues = nullptr;
  const float* gates = nullptr;  ///< Before their activations.
  const float* memory_before = nullptr;
  float* memory = nullptr;
  float* hidden = nullptr;
};

struct CellGradients {
  const float* hidden = nullptr;
  const float* memory = nullptr;
  float* memory_before = nullptr;  ///< It may be `memory`, or null.
  float* gates = nullptr;          ///< It may be null.
};

/// y = x * w', or with `adds` y += x * w', for this many rows of x.
void apply_weights(Device& device, Index rows, const float* x, const Tensor& w, bool adds,
                   float* y);
/// Adds to dw and overwrites dx, unless they are null.
void apply_weights_backward(Device& device, Index rows, const float* x, const Tensor& w,
                            const float* dy, float* dw, float* dx);

class Recurrent : public Layer {
 public:
  void declare(Declaration& d) const override;
  void reserve(Reservation& r) const override;
  std::unique_ptr<State> make_state(Device& device, const Seeds& seeds) const override;
  void forward(const Context& c) const override;
  void backward(const Context& c) const override;

  /// The test cases of a layer whose units have this many states.
  template <int States>
  static void add_cases(Cases& c) {
    const Draw sequence = normal({4, 3, 7});
    const Draw constant = normal({3, 2, 3});
    c.add("plain", "num_output: 5", {sequence, markers({4, 3})});
    c.add("static", "num_output: 5", {normal({4, 3, 2, 2}), markers({4, 3}), constant});
    std::vector inputs = {sequence, labels({4, 3}, 2, 1)};
    inputs.insert(inputs.end(), States, normal({1, 3, 5}));
    c.add("exposed", "num_output: 5 expose_hidden: true", inputs, 1 + States);
    inputs.insert(inputs.begin() + 2, constant);
    c.add("exposed_static", "num_output: 5 expose_hidden: true", inputs, 1 + States);
  }

 protected:
  /// Each unit has this many gates, and this many states: the hidden one, and perhaps a memory.
  Recurrent(const LayerSpec& spec, int gates, int states);

  /// A matrix from `inputs` values to `outputs`, and perhaps a bias.
  void declare_weights(Declaration& d, Index outputs, Index inputs, bool with_bias) const;
  Index units() const { return units_; }

  virtual void step(Device& device, const Cell& cell) const = 0;
  virtual void step_backward(Device& device, const Cell& cell,
                             const CellGradients& gradients) const = 0;

  /// From the hidden states of all steps to the first top, and back. By default they are copies.
  virtual void emit(const Context& c, const float* hidden) const;
  virtual void emit_backward(const Context& c, const float* hidden, float* gradient) const;

 private:
  struct Pass;

  void check_inputs(const std::vector<Shape>& inputs) const;
  void start_states(const Context& c, const Pass& pass) const;
  void finish_states(const Context& c, const Pass& pass) const;
  void backward_through_time(const Context& c, const Pass& pass) const;

  int first_state_input() const { return has_static_ ? 3 : 2; }
  int hidden_weights() const { return has_static_ ? 3 : 2; }

  Params params_;
  Index units_;
  Index gates_;  // Of one stream.
  int states_;
  bool exposed_;
  bool has_static_;
};

}  // namespace lungo
