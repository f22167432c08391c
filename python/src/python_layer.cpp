// `type: "Python"`. It trades copies of its blobs with a Runner, of lungo/layer.py.
#include "python_layer.hpp"

#include "device/backend.hpp"

namespace lungo::python {
namespace {

// Calls into Python. Its exceptions become Error, except those that are meant to end the script.
template <typename Work>
auto with_python(const Work& work) {
  const nb::gil_scoped_acquire held;
  try {
    return work();
  } catch (const nb::python_error& raised) {
    if (!raised.matches(PyExc_Exception)) throw;
    const nb::object described =
        nb::module_::import_("lungo.layer").attr("describe")(raised.value());
    const auto part = [&](int index) { return nb::cast<std::string>(described[index]); };
    const Error error(part(0), part(1));
    throw part(2).empty() ? error : error.with_note(part(2));
  }
}

nb::list copies_of(Device& device, std::span<const Tensor> tensors) {
  nb::list arrays;
  for (const Tensor& tensor : tensors)
    arrays.append(
        to_numpy(backend(device).to_host(tensor.data, tensor.count()), tensor.shape.dims()));
  return arrays;
}

void write_all(Device& device, const nb::object& arrays, std::span<const Tensor> tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i]) continue;
    const auto array = nb::cast<Floats>(arrays[i]);
    if (static_cast<Index>(array.size()) != tensors[i].count())
      throw Error("it has reshaped a bottom or a weight", "reshape only its tops after `setup`");
    device.write({array.data(), array.size()}, tensors[i].data);
  }
}

std::vector<Shape> shapes_in(const nb::object& list) {
  std::vector<Shape> shapes;
  for (const Dims& dims : nb::cast<std::vector<Dims>>(list)) shapes.emplace_back(dims);
  return shapes;
}

class PythonLayer : public Layer {
 public:
  explicit PythonLayer(const LayerSpec& spec) {
    const Params options = spec.params.child("python_param");
    with_python([&] {
      const auto text = [&](const char* field) { return to_text(options.get<std::string>(field)); };
      runner_ = nb::module_::import_("lungo.layer")
                    .attr("Runner")(text("module"), text("layer"), text("param_str"),
                                    spec.phase == Phase::kTrain ? 0 : 1,
                                    spec.params.list<std::string>("bottom"),
                                    spec.params.list<std::string>("top"));
    });
  }
  PythonLayer(const PythonLayer&) = delete;
  ~PythonLayer() override {
    const nb::gil_scoped_acquire held;
    runner_.reset();
  }

  void declare(Declaration& d) const override {
    std::vector<Dims> inputs;
    for (const Shape& shape : d.inputs) inputs.push_back(shape.dims());
    with_python([&] {
      for (const Shape& shape : shapes_in(runner_.attr("reshape")(inputs)))
        d.outputs.push_back({.shape = shape, .depends_on_data = true});
      for (const Shape& shape : shapes_in(runner_.attr("weight_shapes")()))
        d.weights.push_back(
            {shape, Filler(), false, [this, i = d.weights.size()] { return first_values(i); }});
    });
    d.find_shapes = [this](const Context& c) { return compute(c); };
    for (const Shape& shape : d.inputs) d.host_values += shape.count();
    for (const Declaration::Output& output : d.outputs) d.host_values += output.shape.count();
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  std::vector<float> first_values(std::size_t weight) const {
    return with_python([&] {
      const auto array = nb::cast<Floats>(runner_.attr("weights")()[weight]);
      return std::vector<float>(array.data(), array.data() + array.size());
    });
  }

  std::vector<Shape> compute(const Context& c) const {
    return with_python([&] {
      return shapes_in(
          runner_.attr("forward")(copies_of(c.device, c.inputs), copies_of(c.device, c.weights)));
    });
  }

  void forward(const Context& c) const override {
    with_python([&] {
      write_all(c.device, runner_.attr("tops")(), c.outputs);
      write_all(c.device, runner_.attr("weights")(), c.weights);
    });
  }

  void backward(const Context& c) const override {
    std::vector<bool> wanted;
    for (const Tensor& gradient : c.input_gradients) wanted.push_back(static_cast<bool>(gradient));
    with_python([&] {
      nb::list so_far;
      for (const Tensor& gradient : c.weight_gradients)
        so_far.append(gradient ? nb::object(copies_of(c.device, {&gradient, 1})[0]) : nb::none());
      const nb::object found =
          runner_.attr("backward")(copies_of(c.device, c.output_gradients), wanted, so_far);
      write_all(c.device, found[0], c.input_gradients);
      write_all(c.device, found[1], c.weight_gradients);
    });
  }

  nb::object instance() const { return runner_.attr("layer"); }

 private:
  nb::object runner_;
};

const RegisterLayer<PythonLayer> kPython(
    {.name = "Python",
     .summary = "Runs the class `layer` of `module`, a subclass of `lungo.Layer`.",
     .inputs = {0, Arity::kAny},
     .outputs = {0, Arity::kAny},
     .options = {"python_param"},
     .role = LayerRole::kRunsScript});

}  // namespace

nb::object instance_behind(const Layer& layer) {
  const auto* python = dynamic_cast<const PythonLayer*>(&layer);
  return python != nullptr ? python->instance() : nb::none();
}

}  // namespace lungo::python
