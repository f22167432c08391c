#include "format/prototxt/upgrade.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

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

void drop_surplus(std::vector<Field>& fields, std::size_t wanted, std::string help) {
  if (fields.size() <= wanted) return;
  const Field& first = fields[wanted];
  log_warning_once({fmt::format("this `{}` has no effect, as in Caffe", first.name),
                    first.name_at,
                    {},
                    std::move(help)});
  fields.resize(wanted);
}

// The `shape` fields of an Input layer, from the net's `input_shape`, or else its `input_dim`.
std::vector<Field> take_input_shapes(Message& net, std::size_t inputs, const Location& at) {
  constexpr std::size_t kAxes = 4;
  constexpr const char* kOneEach = "give each `input` one `input_shape`, or four `input_dim`";
  std::vector<Field> shapes = net.take("input_shape");
  std::vector<Field> dims = net.take("input_dim");
  drop_surplus(dims, shapes.empty() ? kAxes * inputs : 0, kOneEach);
  drop_surplus(shapes, inputs, kOneEach);
  if (dims.empty() ? shapes.size() != inputs : dims.size() != kAxes * inputs) {
    throw Error(
        at,
        fmt::format("the net has {}, but {} `{}`", counted(static_cast<Index>(inputs), "input"),
                    shapes.size() + dims.size(), dims.empty() ? "input_shape" : "input_dim"),
        kOneEach);
  }
  for (Field& shape : shapes) shape.name = "shape";
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (i % kAxes == 0) shapes.push_back(make_field("shape", Message{.at = dims[i].name_at}));
    shapes.back().message->fields.push_back(renamed(dims[i], "dim"));
  }
  return shapes;
}

// Whether a layer takes one of the inputs as a bottom before any has it as a top.
bool reads_any(const Message& net, const std::vector<Field>& inputs) {
  std::set<std::string> unmade;
  for (const Field& input : inputs) unmade.insert(input.text);
  for (const Field* layer : net.all("layer")) {
    for (const Field* bottom : layer->message->all("bottom")) {
      if (unmade.contains(bottom->text)) return true;
    }
    for (const Field* top : layer->message->all("top")) unmade.erase(top->text);
  }
  return false;
}

bool inputs_to_layer(Message& net) {
  const Field* first = net.find("input");
  if (first == nullptr) first = net.find("input_dim");
  if (first == nullptr) first = net.find("input_shape");
  if (first == nullptr) return false;

  const Location at = first->name_at;
  const std::vector<Field> inputs = net.take("input");
  // Caffe passes over inputs that have no shape. If one is needed, its shape is what to ask for.
  const bool has_shapes = net.find("input_shape") != nullptr || net.find("input_dim") != nullptr;
  if (!has_shapes && !reads_any(net, inputs)) return true;
  std::vector<Field> shapes = take_input_shapes(net, inputs.size(), at);
  if (inputs.empty()) return true;

  Message layer{at,
                {make_field("name", Kind::kString, "input", at),
                 make_field("type", Kind::kString, "Input", at)}};
  for (const Field& input : inputs) layer.fields.push_back(renamed(input, "top"));
  layer.fields.push_back(make_field("input_param", {at, std::move(shapes)}));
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

// OpenCV's field. Its default is all that the SSD fork does.
bool drop_normalized_bbox(Message& net) {
  bool changed = false;
  for (const Field* layer : net.all("layer")) {
    const Field* options = layer->message->find("detection_output_param");
    if (options == nullptr) continue;
    for (const Field& field : options->message->take("normalized_bbox")) {
      changed = true;
      if (field.text == "true") continue;
      throw Error(field.at, "DetectionOutput takes no priors in pixels",
                  "give them as fractions of the image, as PriorBox does, and remove this");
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
  const bool had_opencv = drop_normalized_bbox(net);
  return data_options_to_transform(net, old_form) || had_inputs || had_python || had_opencv ||
         old_form;
}

bool upgrade_solver(Message& solver) {
  bool changed = solver_type_to_string(solver);
  for (Message* net : inline_nets(solver)) changed |= upgrade_net(*net);
  return changed;
}

}  // namespace lungo::prototxt
