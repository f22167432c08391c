#include <nanobind/stl/shared_ptr.h>

#include <random>

#include "python_layer.hpp"
#include "runtime/opening.hpp"
#include "scripted_net.hpp"

namespace lungo::python {
namespace {

struct ModelOnDevice {
  std::unique_ptr<Backend> device;
  Model model{*device};
};

std::shared_ptr<ScriptedNet> open_net(const Path& path, bool trains, std::optional<int> level,
                                      const std::vector<std::string>& stages,
                                      const std::string& settings, std::optional<int> gpu,
                                      std::optional<std::uint64_t> seed) {
  const std::shared_ptr<ModelOnDevice> owner(new ModelOnDevice{open_embedded_device(gpu)});
  const Params params = read_lone_net(path, settings);
  const NetOptions options{
      .state = state_of(params, trains ? Phase::kTrain : Phase::kTest, level, stages),
      .backward = true,
      .interactive = true};
  owner->model.add(params, options);
  owner->model.allocate(seed.value_or(std::random_device()()));

  std::vector<Params> layers = params.children("layer");
  std::erase_if(layers, [&](const Params& layer) { return !options.state.includes(layer); });
  return std::make_shared<ScriptedNet>(std::shared_ptr<Model>(owner, &owner->model), 0, layers);
}

nb::list describe_layers(const ScriptedNet& net) {
  nb::list layers;
  for (const Node& node : net.graph().nodes) {
    if (node.converts_layout) continue;
    const std::size_t i = layers.size();
    const LayerWeights& layer = net.graph().layers[i];
    std::vector<Dims> shapes;
    for (const Shape& shape : layer.shapes) shapes.push_back(shape.dims());
    std::vector<std::string> tops = net.layers()[i].list<std::string>("top");
    std::erase_if(tops, [&](const std::string& top) { return !net.graph().blobs.contains(top); });
    layers.append(nb::make_tuple(layer.name, layer.type,
                                 net.layers()[i].list<std::string>("bottom"), tops, layer.weights,
                                 shapes, instance_behind(*node.layer)));
  }
  return layers;
}

nb::object array_of(Array array) {
  return to_numpy(std::move(array.values), array.shape.dims());
}

std::span<const float> values_of(const Floats& array) {
  return {array.data(), array.size()};
}

}  // namespace

void bind_net(nb::module_& module) {
  using Name = const std::string&;
  module.def("open_net", open_net, "path"_a, "trains"_a, "level"_a.none(), "stages"_a, "settings"_a,
             "gpu"_a.none(), "seed"_a.none(), WithoutGil());
  nb::class_<ScriptedNet>(module, "Net")
      .def("name", [](const ScriptedNet& net) { return net.graph().name; })
      .def("layers", describe_layers)
      .def("is_input",
           [](const ScriptedNet& net, Name blob) { return net.graph().inputs.contains(blob); })
      .def("outputs",
           [](const ScriptedNet& net) {
             std::vector<std::string> names;
             for (const ValueId id : net.graph().outputs)
               names.push_back(net.graph().values[id].name);
             return names;
           })
      .def("loss_weight",
           [](const ScriptedNet& net, Name blob) {
             return net.graph().values[net.graph().blobs.at(blob)].loss_weight;
           })
      .def("shape", [](const ScriptedNet& net, Name blob,
                       int before) { return net.shape(blob, before).dims(); })
      .def("read", [](ScriptedNet& net, Name blob, int before,
                      bool gradient) { return array_of(net.read(blob, before, gradient)); })
      .def("write",
           [](ScriptedNet& net, Name blob, int before, bool gradient, const Floats& array) {
             net.write(blob, before, gradient, values_of(array));
           })
      .def("reshape_input", [](ScriptedNet& net, Name blob,
                               const Dims& dims) { net.reshape_input(blob, Shape(dims)); })
      .def("reshape", &ScriptedNet::reshape, WithoutGil())
      .def("forward", &ScriptedNet::forward, WithoutGil())
      .def("backward", &ScriptedNet::backward, WithoutGil())
      .def("read_weight", [](const ScriptedNet& net, WeightId id,
                             bool gradient) { return array_of(net.read_weight(id, gradient)); })
      .def("write_weight",
           [](ScriptedNet& net, WeightId id, bool gradient, const Floats& array) {
             net.write_weight(id, gradient, values_of(array));
           })
      .def("clear_weight_gradients", &ScriptedNet::clear_weight_gradients)
      .def(
          "copy_from", [](ScriptedNet& net, const Path& path) { net.copy_from(path); },
          WithoutGil())
      .def(
          "save",
          [](const ScriptedNet& net, const Path& path, bool overwrite) {
            net.save(path, overwrite);
          },
          WithoutGil());
}

}  // namespace lungo::python
