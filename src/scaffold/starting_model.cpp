#include "scaffold/starting_model.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "format/prototxt.hpp"
#include "format/pytorch/checkpoint.hpp"
#include "format/run_names.hpp"
#include "predict/trained_model.hpp"
#include "scaffold/checkpoint_model.hpp"

namespace lungo::scaffold {
namespace {

namespace fs = std::filesystem;

bool gives_the_net(Draft draft, const ModelDescription& model) {
  for (const auto& [name, value] : model.variables) {
    if (!name.ends_with("_data") && name != "label_map") draft.set(name, literal_for(value));
  }
  PrototxtReader reader;
  return net_for_prediction(draft.read_net(reader)) == model.net;
}

// A model file holds only the net that predicts, so the one that trains comes from the zoo.
Draft draft_behind(const std::string& path) {
  const TrainedModel model = open_model(path);
  refuse_quantized(path);
  const std::optional<ZooModel> original =
      zoo_model_of_net(model.net.get<std::string>("name"), model.description->variables);
  if (!original) {
    throw Error(fmt::format("`{}` is no model of the zoo, and holds no net for training", path),
                "give its run's folder; or train its own solver, with this file as `--weights`");
  }
  if (Draft draft(*original); gives_the_net(draft, *model.description)) return draft;
  throw Error(fmt::format("the net in `{}` differs from the zoo's `{}`", path, original->name),
              fmt::format("give its run's folder, which has the edits; or take the zoo's net, "
                          "with `{} --weights={}`",
                          original->name, path));
}

}  // namespace

StartingModel starting_model(const std::string& name) {
  std::error_code ignored;
  const bool is_path = fs::exists(name, ignored) || name.find_first_of("/.") != std::string::npos;
  if (is_zoo_model(name) || !is_path) return {Draft(zoo_model(name))};
  if (pytorch::is_checkpoint(name)) {
    auto [draft, earlier] = checkpoint_model(name);
    return {std::move(draft), name, std::move(earlier)};
  }
  if (!fs::is_directory(name, ignored)) return {draft_behind(name), name};
  std::string weights = weights_of_run(name);
  if (!fs::exists(fs::path(name) / kSolverFile, ignored)) return {draft_behind(weights), weights};
  return {Draft(name), std::move(weights)};
}

}  // namespace lungo::scaffold
