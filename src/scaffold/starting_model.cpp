#include "scaffold/starting_model.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/temporary_folder.hpp"
#include "format/prototxt.hpp"
#include "format/run_names.hpp"
#include "predict/trained_model.hpp"
#include "runtime/opening.hpp"

namespace lungo::scaffold {
namespace {

namespace fs = std::filesystem;

bool gives_the_net(Draft draft, const ModelDescription& model) {
  for (const auto& [name, value] : model.variables) {
    if (!name.ends_with("_data") && name != "label_map") draft.set(name, literal_for(value));
  }
  const TemporaryFolder folder;
  write_texts(folder.path(), draft.texts());
  const Params net = PrototxtReader().read_net(fs::path(folder.path()) / kNetFile);
  return net_for_prediction(net, state_of(net, Phase::kTest)) == model.net;
}

// A model file holds only the net that predicts, so the one that trains comes from the zoo.
Draft draft_behind(const std::string& path) {
  const TrainedModel model = open_model(path);
  const auto name = model.net.get<std::string>("name");
  for (const ZooModel& candidate : zoo_models()) {
    Draft draft(candidate);
    if (draft.net_name() != name) continue;
    if (gives_the_net(draft, *model.description)) return draft;
    throw Error(fmt::format("the net in `{}` differs from the zoo's `{}`", path, candidate.name),
                fmt::format("give its run's folder, which has the edits; or take the zoo's net, "
                            "with `{} --weights={}`",
                            candidate.name, path));
  }
  throw Error(fmt::format("`{}` is no model of the zoo, and holds no net for training", path),
              "train its own solver, and start from this file with `--weights`");
}

}  // namespace

StartingModel starting_model(const std::string& name) {
  std::error_code ignored;
  const bool is_path = fs::exists(name, ignored) || name.find_first_of("/.") != std::string::npos;
  if (is_zoo_model(name) || !is_path) return {Draft(zoo_model(name))};
  if (!fs::is_directory(name, ignored)) return {draft_behind(name), name};
  std::string weights = weights_of_run(name);
  if (!fs::exists(fs::path(name) / kSolverFile, ignored)) return {draft_behind(weights), weights};
  return {Draft(name), std::move(weights)};
}

}  // namespace lungo::scaffold
