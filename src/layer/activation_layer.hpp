// An Activation as a layer of its own, where it is no other layer's epilogue.
#pragma once

#include "device/epilogue.hpp"
#include "lungo/layer.hpp"

namespace lungo {

class ActivationLayer : public Layer {
 public:
  explicit ActivationLayer(const Activation& activation) : activation_(activation) {}

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.types = Declaration::Types::kAlike;
    d.samples_apart = d.takes_gaps = true;
    d.formula = [this](std::span<const float> x) { return value_at(activation_, x[0]); };
    d.as_epilogue = Epilogue{.activation = activation_};
  }

  void reserve(Reservation& r) const override {
    needs_input(activation_) ? r.backward_reads({0}) : r.backward_reads({}, {0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    apply_epilogue(c.device, ChannelView::of(c.inputs[0].shape, c.layout), c.inputs[0],
                   {.activation = activation_}, c.outputs[0]);
  }

  void backward(const Context& c) const override {
    activation_gradient(c.device, ChannelView::of(c.inputs[0].shape, c.layout), activation_,
                        needs_input(activation_) ? c.inputs[0] : c.outputs[0],
                        c.output_gradients[0], c.input_gradients[0]);
  }

 protected:
  const Activation& activation() const { return activation_; }

 private:
  Activation activation_;
};

}  // namespace lungo
