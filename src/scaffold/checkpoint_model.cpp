#include "scaffold/checkpoint_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "data/database_writer.hpp"
#include "data/label_map.hpp"
#include "format/pytorch/yolo_net.hpp"
#include "format/run_names.hpp"
#include "predict/trained_model.hpp"

namespace lungo::scaffold {
namespace {

// The first of the zoo's anchor-free detectors that `fits`, once it has these variables.
template <typename Fits>
std::optional<Draft> zoo_draft_with(const NamedValues& variables, const Fits& fits) {
  for (const ZooModel& model : zoo_models()) {
    Draft draft(model);
    if (!draft.has("class_width")) continue;
    for (const auto& [name, value] : variables) draft.set(name, value);
    if (fits(draft)) return draft;
  }
  return std::nullopt;
}

std::string predicting_layers(const Draft& draft) {
  PrototxtReader reader;
  const std::string text = net_for_prediction(draft.read_net(reader));
  return text.substr(text.find('\n'));  // Without the net's name.
}

// With every weight that a net of this draft has, and no memory for them.
class TrainingNet {
 public:
  explicit TrainingNet(const Draft& draft) : device_(open_cpu({})), model_(*device_) {
    PrototxtReader reader("synthetic=true,batch=1,size=256");
    model_.add(draft.read_net(reader), {.state = {Phase::kTrain}, .optimize = false});
  }
  const Model& model() const { return model_; }

 private:
  std::unique_ptr<Backend> device_;
  Model model_;
};

bool has_just(const StoredWeights& weights, const Draft& draft) {
  std::map<std::string, Shape> held;
  for (const StoredLayer& layer : weights.layers) held[layer.name] = layer.blobs[0].shape;
  std::map<std::string, Shape> wanted;
  const TrainingNet net(draft);
  for (const LayerWeights& layer : net.model().net().graph().layers) {
    if (!layer.shapes.empty()) wanted[layer.name] = layer.shapes[0];
  }
  return held == wanted;
}

CheckpointModel model_of_state_dict(const pytorch::Checkpoint& checkpoint) {
  const StoredWeights weights = checkpoint.weights();
  for (const StoredLayer& layer : weights.layers) {
    const Shape& scores = layer.blobs[0].shape;
    if (!layer.name.ends_with(".cv3.0.2") || scores.rank() != 4 || scores.count() == 0) continue;
    const NamedValues variables = {{"classes", std::to_string(scores[0])},
                                   {"class_width", std::to_string(scores[1])}};
    const auto fits = [&](const Draft& draft) { return has_just(weights, draft); };
    if (const std::optional<Draft> draft = zoo_draft_with(variables, fits))
      return {*draft, {draft->net_name(), variables}};
    break;
  }
  throw Error(fmt::format("`{}` has weights without their net, and they are those of no YOLO in "
                          "the zoo",
                          checkpoint.path()),
              "save the whole model, as a fused one needs; or give the net that they belong to, "
              "and this file as `--weights`");
}

CheckpointModel model_in(const pytorch::Checkpoint& checkpoint) {
  const pytorch::YoloNet yolo = pytorch::yolo_net_in(checkpoint);
  const Draft own(yolo.text, zoo_model(kModelForImports));
  const std::string layers = predicting_layers(own);
  const auto is_same = [&](const Draft& draft) { return predicting_layers(draft) == layers; };
  const Draft draft = zoo_draft_with(yolo.variables, is_same).value_or(own);
  return {draft, {draft.net_name(), yolo.variables, data_of_classes(yolo.class_names)}};
}

std::vector<std::string> names_for(const Draft& draft, const std::string& labels) {
  std::vector<std::string> names = read_class_names(labels);
  if (static_cast<double>(names.size()) == draft.number("classes")) return names;
  throw Error(fmt::format("`{}` has {}, but the checkpoint has {} classes", labels,
                          counted(std::ssize(names), "name"), *draft.word("classes")),
              "give one name on each line, in the order of the classes");
}

}  // namespace

CheckpointModel checkpoint_model(const std::string& path) {
  const pytorch::Checkpoint checkpoint(path);
  CheckpointModel model =
      checkpoint.model() ? model_in(checkpoint) : model_of_state_dict(checkpoint);
  if (const auto scale = model.draft.word("scale")) model.earlier.variables["scale"] = *scale;
  pytorch::note_licence(checkpoint);
  return model;
}

EarlierModel model_behind(const std::string& weights) {
  if (!pytorch::is_checkpoint(weights)) return earlier_model(weights);
  try {
    return checkpoint_model(weights).earlier;
  } catch (const Error&) {
    return {.data = describe_checkpoint(weights).value_or(ModelDescription{}).data};
  }
}

bool awaits_data(const std::string& folder) {
  const std::filesystem::path path = folder;
  return exists(path / kImportedWeightsFile) && exists(path / kNetFile) &&
         TemplateFile::read(path / kNetFile).value("train_data") == R"("")";
}

void import_checkpoint(const std::string& path, const std::string& labels,
                       const std::string& folder) {
  auto [draft, earlier] = checkpoint_model(path);
  if (!labels.empty()) earlier.data = data_of_classes(names_for(draft, labels));
  require_room(folder, draft.texts(), {kImportedWeightsFile, kLabelMapFile});
  const TrainingNet net(draft);
  const MatchedWeights matched = match_weights(net.model(), {path});
  require_all_loaded(matched.report, {path});

  for (const char* variable : {"train_data", "test_data"}) draft.set(variable, "\"\"");
  PrototxtReader reader;
  const std::string layers = net_for_prediction(draft.read_net(reader));
  StoredWeights weights = loaded_layers(net.model(), matched);
  weights.description = {layers, reader.variables(), earlier.data};
  draft.start_from(kImportedWeightsFile);
  const std::vector<std::string>& names = earlier.data.class_names;
  if (!names.empty()) draft.set("label_map", fmt::format("\"${{here}}/{}\"", kLabelMapFile));
  Texts texts = draft.texts();
  if (!names.empty()) texts[kLabelMapFile] = label_map_text(names);

  require_writable_folder(folder, "the output folder");
  write_weights(std::filesystem::path(folder) / kImportedWeightsFile, weights);
  write_texts(folder, texts);
}

}  // namespace lungo::scaffold
