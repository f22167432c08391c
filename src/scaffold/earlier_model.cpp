#include "scaffold/earlier_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "format/prototxt.hpp"
#include "format/run_names.hpp"
#include "runtime/description.hpp"
#include "runtime/opening.hpp"
#include "scaffold/template_file.hpp"

namespace lungo::scaffold {
namespace {

// A head has `groups` of rows, such as one for each prior. In each, `lead` units such as the
// background or a box come before the classes. A unit is `width` rows.
struct HeadLayout {
  Index groups = 1;
  Index lead = 0;
  Index width = 1;
};

void move_rows(StoredBlob& blob, const Shape& wanted, const HeadLayout& head,
               const ClassChange& change) {
  const Index unit = head.width * wanted.count(1);
  const Index old_units = blob.shape[0] / (head.groups * head.width);
  const Index units = head.lead + change.classes;
  const Index known = std::ssize(change.before);
  if (old_units < head.lead + known ||
      blob.shape != wanted.with(0, head.groups * head.width * old_units))
    return;
  std::vector<float> values(wanted.count());
  for (Index group = 0; group < head.groups; ++group) {
    const auto from = blob.values.begin() + group * old_units * unit;
    const auto to = values.begin() + group * units * unit;
    std::copy_n(from, head.lead * unit, to);
    if (wanted.rank() == 1 && head.width == 1) {
      std::fill_n(to + head.lead, change.classes,
                  *std::min_element(from + head.lead, from + head.lead + known));
    }
    for (Index label = 0; label < std::ssize(change.now); ++label) {
      const Index was = std::ranges::find(change.before, change.now[label]) - change.before.begin();
      if (was < known)
        std::copy_n(from + (head.lead + was) * unit, unit, to + (head.lead + label) * unit);
    }
  }
  blob = {wanted, std::move(values)};
}

}  // namespace

void refuse_quantized(const std::string& weights_path) {
  if (peek_weights(weights_path).value_or(StoredWeights{}).saved_by != kSavedByQuantize) return;
  throw Error(fmt::format("`{}` is quantised, and cannot be trained on", weights_path),
              "give the run or the model file that it was made from");
}

EarlierModel earlier_model(const std::string& weights_path) {
  refuse_quantized(weights_path);
  const StoredWeights file = peek_weights(weights_path).value_or(StoredWeights{});
  if (file.description) return {file.net_name, file.description->variables, file.description->data};

  const std::filesystem::path folder = parent_folder(weights_path);
  std::error_code ignored;
  if (!file.by_lungo) return {};
  if (!std::filesystem::is_regular_file(folder / kNetFile, ignored)) return {};
  const TemplateFile net = TemplateFile::read(folder / kNetFile);
  if (net.net_name() != file.net_name) return {};
  EarlierModel model{file.net_name};
  for (const std::string& name : net.variables()) {
    if (net.number(name)) model.variables[name] = *net.value(name);
  }
  try {
    const Params read = PrototxtReader().read_net(folder / kNetFile);
    model.data = describe_data(layers_in(read, state_of(read, Phase::kTrain)),
                               layers_in(read, state_of(read, Phase::kTest)));
    model.data.stored_class_names = model.data.class_names;
  } catch (const Error& error) {
    log_warning(error.with_note("the weights' classes are taken to be numbered as the new ones")
                    .diagnostics()
                    .back());
  }
  return model;
}

void match_classes(StoredWeights& weights, const ClassChange& change,
                   const std::vector<LayerWeights>& layers,
                   const std::vector<LayerWeights>& with_one_more) {
  LUNGO_CHECK(layers.size() == with_one_more.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const LayerWeights& layer = layers[i];
    const auto stored = std::ranges::find(weights.layers, layer.name, &StoredLayer::name);
    if (layer.shapes == with_one_more[i].shapes || stored == weights.layers.end() ||
        stored->blobs.size() != layer.shapes.size())
      continue;
    const Index for_class = with_one_more[i].shapes[0][0] - layer.shapes[0][0];
    if (for_class <= 0) continue;
    // A convolution predicts for several priors, and an inner product perhaps a box for each class.
    HeadLayout head{.lead = layer.shapes[0][0] / for_class - change.classes};
    (layer.shapes[0].rank() > 2 ? head.groups : head.width) = for_class;
    for (std::size_t blob = 0; blob < layer.shapes.size(); ++blob) {
      if (stored->blobs[blob].shape.rank() > 0 && head.lead >= 0)
        move_rows(stored->blobs[blob], layer.shapes[blob], head, change);
    }
  }
}

}  // namespace lungo::scaffold
