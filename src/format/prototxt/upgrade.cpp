#include "format/prototxt/upgrade.hpp"

#include <fmt/core.h>

#include <map>

#include "base/log.hpp"
#include "base/text.hpp"
#include "format/prototxt/old_layers.hpp"
#include "format/prototxt/python_layers.hpp"

namespace lungo::prototxt {
namespace {

Field renamed(Field field, std::string name) {
  field.name = std::move(name);
  return field;
}

// The `shape` fields of an Input layer, from the net's `input_shape` or `input_dim`.
std::vector<Field> take_input_shapes(Message& net, std::size_t inputs, const Location& at) {
  constexpr std::size_t kAxes = 4;
  std::vector<Field> shapes = net.take("input_shape");
  const std::vector<Field> dims = net.take("input_dim");
  if (!shapes.empty() && !dims.empty()) {
    throw Error(dims[0].name_at, "the net has both `input_dim` and `input_shape`",
                "use one of the two");
  }
  if (dims.empty() ? shapes.size() != inputs : dims.size() != kAxes * inputs) {
    throw Error(
        at,
        fmt::format("the net has {}, but {} `{}`", counted(static_cast<Index>(inputs), "input"),
                    shapes.size() + dims.size(), dims.empty() ? "input_shape" : "input_dim"),
        "give each `input` one `input_shape`, or four `input_dim`");
  }
  for (Field& shape : shapes) shape.name = "shape";
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (i % kAxes == 0) shapes.push_back(make_field("shape", Message{.at = dims[i].name_at}));
    shapes.back().message->fields.push_back(renamed(dims[i], "dim"));
  }
  return shapes;
}

bool inputs_to_layer(Message& net) {
  const Field* first = net.find("input");
  if (first == nullptr) first = net.find("input_dim");
  if (first == nullptr) first = net.find("input_shape");
  if (first == nullptr) return false;

  const Location at = first->name_at;
  const std::vector<Field> inputs = net.take("input");
  Message layer{at,
                {make_field("name", Kind::kString, "input", at),
                 make_field("type", Kind::kString, "Input", at)}};
  for (const Field& input : inputs) layer.fields.push_back(renamed(input, "top"));
  layer.fields.push_back(
      make_field("input_param", {at, take_input_shapes(net, inputs.size(), at)}));
  net.fields.insert(net.fields.begin(), make_field("layer", std::move(layer)));
  return true;
}

// As in Caffe, these override `transform_param` in an old net. In today's form they have no effect,
// but for a WindowData layer's `scale`, and weights may have been trained without them.
bool move_to_transform(Message& layer, const Field& source, bool old_form) {
  bool changed = false;
  for (const std::string name : {"scale", "mean_file", "crop_size", "mirror"}) {
    for (Field& option : source.message->take(name)) {
      changed = true;
      if (!old_form && (source.name != "window_data_param" || name != "scale")) {
        log_warning_once({fmt::format("`{}` has no effect in `{}`, as in Caffe", name, source.name),
                          option.name_at,
                          {},
                          "move it to `transform_param`, or remove it"});
        continue;
      }
      Message& transform = layer.ensure("transform_param", option.name_at);
      transform.take(name);
      transform.fields.push_back(std::move(option));
    }
  }
  return changed;
}

bool data_options_to_transform(Message& net, bool old_form) {
  bool changed = false;
  for (const Field* layer : net.all("layer")) {
    for (const char* name : {"data_param", "image_data_param", "window_data_param"}) {
      const Field* source = layer->message->find(name);
      if (source != nullptr)
        changed |= move_to_transform(*layer->message, Field(*source), old_form);
    }
  }
  return changed;
}

bool solver_type_to_string(Message& solver) {
  static const std::map<std::string, std::string> kSolverTypes = {
      {"SGD", "SGD"},         {"NESTEROV", "Nesterov"}, {"ADAGRAD", "AdaGrad"},
      {"RMSPROP", "RMSProp"}, {"ADADELTA", "AdaDelta"}, {"ADAM", "Adam"}};
  const std::vector<Field> old = solver.take("solver_type");
  if (old.empty()) return false;
  if (const Field* type = solver.find("type")) {
    throw Error(old[0].name_at,
                fmt::format("the solver has both `solver_type` and, at {}, `type`", type->at.str()),
                "remove `solver_type`, which is the older of the two");
  }
  solver.fields.push_back(
      make_field("type", Kind::kString, kSolverTypes.at(old[0].text), old[0].at));
  return true;
}

}  // namespace

bool upgrade_net(Message& net) {
  const bool old_form = upgrade_old_layers(net);
  const bool had_inputs = inputs_to_layer(net);
  const bool had_python = replace_python_layers(net);
  return data_options_to_transform(net, old_form) || had_inputs || had_python || old_form;
}

bool upgrade_solver(Message& solver) {
  bool changed = solver_type_to_string(solver);
  for (Message* net : inline_nets(solver)) changed |= upgrade_net(*net);
  return changed;
}

}  // namespace lungo::prototxt
