#include <cmath>

#include "device/elementwise.hpp"
#include "layers/recurrent/recurrent.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void squash(Index i, const float* x, float* y) {
  y[i] = std::tanh(x[i]);
}

LUNGO_KERNEL void squash_backward(Index i, const float* y, const float* dy, float* dx) {
  dx[i] = dy[i] * (1 - y[i] * y[i]);
}

// Its top is tanh(w * hidden + b), whose weights and scratch come after the shared ones.
class Rnn : public Recurrent {
 public:
  explicit Rnn(const LayerSpec& spec) : Recurrent(spec, 1, 1) {}

  void declare(Declaration& d) const override {
    Recurrent::declare(d);
    declare_weights(d, units(), units(), true);
    d.flops += 2 * static_cast<double>(d.outputs[0].shape.count()) * static_cast<double>(units());
  }

  void reserve(Reservation& r) const override {
    Recurrent::reserve(r);
    r.backward_scratch.push_back(r.outputs[0].count());
    r.backward_scratch.push_back(sum_scratch_floats(r.device, rows_of(r.outputs[0])));
    r.backward_outputs = std::vector{0};
  }

 private:
  void step(Device& device, const Cell& cell) const override {
    parallel_for<squash>(device, cell.units.rows * units(), cell.gates, cell.hidden);
  }

  void step_backward(Device& device, const Cell& cell,
                     const CellGradients& gradients) const override {
    parallel_for<squash_backward>(device, cell.units.rows * units(), cell.hidden, gradients.hidden,
                                  gradients.gates);
  }

  void emit(const Context& c, const float* hidden) const override {
    const Tensor& y = c.outputs[0];
    const std::span<const Tensor> weights = c.weights.last(2);
    apply_weights(c.device, rows_of(y.shape).outer, hidden, weights[0], false, y.data);
    apply_epilogue(c.device, rows_of(y.shape), y.data, {.shift = weights[1].data}, y.data);
    parallel_for<squash>(c.device, y.count(), y.data, y.data);
  }

  void emit_backward(const Context& c, const float* hidden, float* gradient) const override {
    const Tensor& y = c.outputs[0];
    const std::span<const Tensor> gradients = c.weight_gradients.last(2);
    const std::span<const Tensor> scratch = c.scratch.last(2);
    float* sums = scratch[0].data;
    parallel_for<squash_backward>(c.device, y.count(), y.data, c.output_gradients[0].data, sums);
    apply_weights_backward(c.device, rows_of(y.shape).outer, hidden, c.weights.last(2)[0], sums,
                           gradients[0].data, gradient);
    if (gradients[1]) {
      add_channel_sums(c.device, rows_of(y.shape), sums, 1, gradients[1].data, scratch[1]);
    }
  }

  static ChannelView rows_of(const Shape& output) { return ChannelView::across(output, 2, 3); }
};

const RegisterLayer<Rnn> kRnn(
    {.name = "RNN",
     .summary = "A tanh recurrence over steps x streams, which starts afresh where the second "
                "bottom is 0.",
     .inputs = {2, 4},
     .outputs = {1, 2},
     .options = {"recurrent_param"},
     .cases = Recurrent::add_cases<1>});

}  // namespace
}  // namespace lungo
