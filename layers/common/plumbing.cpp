// Split, Silence and Parameter, which connect blobs and compute nothing.
#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class Split : public Layer {
 public:
  explicit Split(const LayerSpec& spec) : copies_(spec.outputs) {}

  void declare(Declaration& d) const override {
    for (int i = 0; i < copies_; ++i) d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_reads({});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    for (const Tensor& y : c.outputs) c.device.copy(c.inputs[0].data, y.data, y.count());
  }

  void backward(const Context& c) const override {
    const Tensor& dx = c.input_gradients[0];
    c.device.copy(c.output_gradients[0].data, dx.data, dx.count());
    for (const Tensor& dy : c.output_gradients.subspan(1)) {
      combine(c.device, dx.count(), 1, dx.data, 1, dy.data, dx.data);
    }
  }

  void to_onnx(const Translation& t) const {
    for (int top = 0; top < copies_; ++top) t.give(t.bottom(), top);
  }

 private:
  int copies_;
};

class Silence : public Layer {
 public:
  void declare(Declaration& d) const override {
    for (int i = 0; i < std::ssize(d.inputs); ++i) d.inputs_without_gradient.push_back(i);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void forward(const Context& /*context*/) const override {}
};

class Parameter : public Layer {
 public:
  explicit Parameter(const LayerSpec& spec)
      : shape_(spec.params.child("parameter_param").child("shape").list<Index>("dim")) {}

  void declare(Declaration& d) const override {
    d.weight(shape_, Filler());
    d.output(shape_);
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    c.device.copy(c.weights[0].data, c.outputs[0].data, shape_.count());
  }

  void backward(const Context& c) const override {
    float* dw = c.weight_gradients[0].data;
    combine(c.device, shape_.count(), 1, dw, 1, c.output_gradients[0].data, dw);
  }

  static void to_onnx(const Translation& t) { t.give(t.weight(0)); }

 private:
  Shape shape_;
};

const RegisterLayer<Split> kSplit(
    {.name = "Split",
     .summary =
         "Copies its bottom to each top, though any blob may have several readers without it.",
     .outputs = {1, Arity::kAny},
     .cases = [](Cases& c) {
       c.add("three", "", {normal({2, 3, 2, 5})}, 3);
     }});

const RegisterLayer<Silence> kSilence(
    {.name = "Silence",
     .summary = "Reads blobs so that they are not outputs of the net.",
     .inputs = {1, Arity::kAny},
     .outputs = {0},
     .has_gradient = false});

const RegisterLayer<Parameter> kParameter(
    {.name = "Parameter",
     .summary = "Gives a learnt weight, which starts as zeros, as its top.",
     .inputs = {0},
     .options = {"parameter_param"},
     .schema = R"(
  optional BlobShape shape = 1;  // The weight's.)",
     .cases = [](Cases& c) { c.add("matrix", "shape { dim: [3, 7] }", {}); }});

}  // namespace
}  // namespace lungo
