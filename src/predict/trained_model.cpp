#include "predict/trained_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/label_map.hpp"
#include "format/portable_net.hpp"
#include "format/prototxt.hpp"
#include "format/pytorch/yolo_net.hpp"
#include "format/run_names.hpp"
#include "format/zoo.hpp"
#include "runtime/opening.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

bool is_file_at(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::optional<Params> solver_of_run(const fs::path& folder) {
  if (!is_file_at(folder / kSolverFile)) return std::nullopt;
  return PrototxtReader().read_solver(folder / kSolverFile);
}

// A checkpoint numbers COCO's classes without the gaps that their ids have. Empty for any others.
std::vector<std::string> coco_ids_of(const std::vector<std::string>& names) {
  constexpr std::size_t kClasses = 80;
  constexpr std::array kUnusedIds = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
  if (names.size() != kClasses || names[0] != "person" || names[11] != "stop sign" ||
      names.back() != "toothbrush")
    return {};
  std::vector<std::string> ids = {"null"};
  for (int id = 1; ids.size() <= kClasses; ++id) {
    if (std::ranges::count(kUnusedIds, id) == 0) ids.push_back(std::to_string(id));
  }
  return ids;
}

TrainedModel open_checkpoint(const std::string& path, const std::string& settings) {
  const pytorch::YoloNet yolo = pytorch::yolo_net_in(pytorch::Checkpoint(path));
  PrototxtReader reader(settings);
  // As a file of the zoo, or it would import blocks that lie beside the checkpoint.
  const fs::path name = zoo_folder().value_or("/") / fs::path(path).filename();
  Params net = reader.parse_net(yolo.text, name.string() + " (its net)");
  reader.require_settings_used();
  return {
      std::move(net), {path}, ModelDescription{.data = data_of_classes(yolo.class_names)}, true};
}

TrainedModel open_model_file(const std::string& path, const std::string& settings) {
  if (pytorch::is_checkpoint(path)) return open_checkpoint(path, settings);
  if (path.ends_with(".onnx")) {
    throw Error(fmt::format("`{}` is an export, which Lungo does not run", path),
                "give the run or the model file that it came from");
  }
  if (path.ends_with(".prototxt")) {
    throw Error(fmt::format("`{}` is a net without its weights", path),
                "give it as `--model`, and the weights as `--weights`");
  }
  std::optional<ModelDescription> description = read_description(path);
  if (!description) {
    read_weights(path);  // It says best what else the file is.
    throw Error(fmt::format("`{}` has weights, but not their net", path),
                "give its run's folder, or the net as `--model` and this file as `--weights`");
  }
  if (!settings.empty()) {
    throw Error(fmt::format("the net in `{}` has no variables for `--set`", path),
                "give its run's folder, or the net as `--model` and this file as `--weights`; "
                "`predict` and `export` take another size as `--resize`");
  }
  Params net = parse_portable_net(description->net, path);
  return {std::move(net), {path}, std::move(description), true};
}

}  // namespace

DataDescription data_of_classes(std::vector<std::string> names) {
  const std::vector<std::string> ids = coco_ids_of(names);
  names.insert(names.begin(), kBackgroundName);
  return {names, names, ids};
}

std::optional<ModelDescription> describe_checkpoint(const std::string& path) {
  const pytorch::Checkpoint checkpoint(path);
  const std::optional<pytorch::Module>& model = checkpoint.model();
  if (!model || model->attribute("names") == nullptr || model->type() == "ClassificationModel")
    return std::nullopt;
  return ModelDescription{.data = data_of_classes(pytorch::class_names_in(*model))};
}

DataDescription TrainedModel::data(const NetState& state) const {
  const Layers testing = layers_in(net, state);
  if (!description) return describe_data(layers_in(net, state_of(net, Phase::kTrain)), testing);
  DataDescription described = description->data;
  if (std::vector<std::string> names = mapped_class_names(testing); !names.empty())
    described.class_names = std::move(names);
  return described;
}

std::string TrainedModel::test_database(const NetState& state) const {
  std::string own = database_of(layers_in(net, state));
  if (!own.empty() || run_folder.empty()) return own;
  try {
    return database_of(layers_in(read_lone_net(net_of_run(run_folder), ""), state));
  } catch (const Error&) {
    return {};  // The model is whole without the folder's prototxt.
  }
}

TrainedModel pair_up(Params net, std::vector<std::string> weights) {
  TrainedModel model{std::move(net), std::move(weights)};
  if (model.weights.empty()) return model;
  const std::string& last = model.weights.back();
  model.description =
      pytorch::is_checkpoint(last) ? describe_checkpoint(last) : read_description(last);
  return model;
}

TrainedModel open_model(const std::string& path, const std::string& settings,
                        bool ignore_unknown_fields, std::vector<std::string> weights) {
  pytorch::refuse_missing_checkpoint(path);
  require_path(path, "model file or run folder");
  if (std::error_code ignored; !fs::is_directory(path, ignored))
    return open_model_file(path, settings);
  if (weights.empty()) {
    weights = {weights_of_run(path)};
    log_info(fmt::format("The model is {}", visible(weights[0])));
  }
  TrainedModel model =
      settings.empty() && weights.size() == 1 && read_description(weights[0])
          ? open_model_file(weights[0], settings)
          : pair_up(read_lone_net(net_of_run(path), settings, ignore_unknown_fields), weights);
  model.run_folder = path;
  return model;
}

bool is_run_folder(const std::string& path) {
  const fs::path folder = path;
  return is_file_at(folder / kSolverFile) || is_file_at(folder / kNetFile) ||
         is_file_at(folder / kBestWeightsFile);
}

std::string weights_of_run(const std::string& folder) {
  for (const char* name : {kBestWeightsFile, kImportedWeightsFile}) {
    if (is_file_at(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  const std::optional<Params> solver = solver_of_run(folder);
  if (!solver) {
    throw Error(fmt::format("`{}` is no run: it has neither {} nor {}", folder, kBestWeightsFile,
                            kSolverFile),
                "give the folder that `lungo train` wrote, or a model file, before any images");
  }
  const std::string prefix = snapshot_prefix_of(*solver);
  const fs::path best = fs::path(prefix).replace_filename(kBestWeightsFile);
  if (solver->has("keep_best") && is_file_at(best)) return best;
  // Weights without a state may be those that the run started from.
  std::vector<SnapshotFiles> snapshots = list_snapshots(prefix);
  std::stable_partition(snapshots.begin(), snapshots.end(),
                        [](const SnapshotFiles& files) { return is_file_at(files.state); });
  for (const SnapshotFiles& files : snapshots) {
    if (is_file_at(ema_beside(files.weights))) return ema_beside(files.weights);
    if (is_file_at(files.weights)) return files.weights;
  }
  throw Error(fmt::format("`{}` has no trained weights yet", folder),
              fmt::format("train it with `lungo train {}`", folder));
}

std::string net_of_run(const std::string& folder) {
  if (is_file_at(fs::path(folder) / kNetFile)) return fs::path(folder) / kNetFile;
  if (const std::optional<Params> solver = solver_of_run(folder)) {
    for (const char* field : {"test_net", "net", "train_net"}) {
      if (solver->has(field)) return solver->path(field);
    }
  }
  throw Error(fmt::format("`{}` has no {}", folder, kNetFile),
              "give the net as `--model`, and its weights as `--weights`");
}

}  // namespace lungo
