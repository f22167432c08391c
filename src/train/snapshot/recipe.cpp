#include "train/snapshot/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "format/portable_net.hpp"
#include "format/run_names.hpp"
#include "runtime/description.hpp"

namespace lungo {
namespace {

// States hold these names, and those of the solver's fields.
constexpr const char* kClassesTerm = "classes";
constexpr const char* kRecordsTerm = "records";
constexpr const char* kNetTerm = "net";
constexpr const char* kBatchTerm = "batch";
constexpr const char* kWeightsTerm = "weights";
constexpr const char* kWeightsNamesTerm = "weights_names";
// These are often worked out from the length of the run, which may grow.
constexpr std::array kScheduleFields = {"stepsize", "stepvalue", "warmup_iter"};

std::string digest_of(const std::vector<std::string>& lines) {
  return fmt::format("{:08x}", checksum(fmt::format("{}", fmt::join(lines, "\n"))));
}

void add_data(const Solver& solver, NamedValues& recipe) {
  const std::string database = database_of(solver.net(0).layers());
  recipe[kClassesTerm] = database.empty() ? "" : digest_of(class_names_of(database));
  for (const Node& node : solver.model().net().graph().nodes) {
    if (const SourceLayer* layer = node.declaration.source) {
      const Dataset& dataset = *layer->source().dataset;
      recipe[kRecordsTerm] +=
          fmt::format("{:x},{:x},", dataset.size(), fmt::join(dataset.fingerprint(), ","));
    }
  }
}

// The batch is kept apart, since it changes with the number of workers.
void add_net(const Solver& solver, NamedValues& recipe) {
  std::vector<std::string> batches = {std::to_string(solver.batches_per_iteration())};
  std::vector<std::string> rest;
  std::istringstream text(portable_net("", solver.net(0).layers()));
  for (std::string line; std::getline(text, line);)
    (trimmed(line).starts_with("batch_size:") ? batches : rest).push_back(line);
  recipe[kBatchTerm] = digest_of(batches);
  recipe[kNetTerm] = digest_of(rest);
}

std::string names_of_files(const std::vector<std::string>& paths) {
  std::string names;
  for (const std::filesystem::path path : paths) names += path.filename().string() + '/';
  return names;
}

bool has_most_records_of(const std::string& records, const std::string& earlier) {
  const std::vector<std::string> now = split_list(records);
  const std::vector<std::string> before = split_list(earlier);
  const auto was_there = [&](const std::string& sum) {
    return std::ranges::count(before, sum) > 0;
  };
  return 2 * std::ranges::count_if(now, was_there) > std::max(std::ssize(now), std::ssize(before));
}

std::string term_in(const NamedValues& recipe, const std::string& name) {
  return recipe.contains(name) ? recipe.at(name) : "";
}

struct Changes {
  std::vector<std::string> of_run;     // What no run can change as it goes on.
  std::vector<std::string> of_method;  // What people change to mend a run, and to try another.
  std::vector<std::string> slight;     // As when a record is mended, or a run moves.

  std::string listed() const {
    std::vector<std::string> all = of_run;
    all.insert(all.end(), of_method.begin(), of_method.end());
    all.insert(all.end(), slight.begin(), slight.end());
    return fmt::format("{}", fmt::join(all, ", "));
  }
};

Changes changes_since(const StoredRun& run, const Solver& solver, const NamedValues& recipe) {
  Changes changes;
  const auto seed = solver.params().get<Index>("random_seed");
  if (seed >= 0 && static_cast<std::uint64_t>(seed) != run.seed)
    changes.of_run.push_back(fmt::format("`random_seed` (it was {})", run.seed));
  if (run.recipe.empty()) return changes;

  const bool has_grown = solver.params().get<int>("max_iter") > run.max_iter;
  for (const auto& [name, value] : recipe) {
    const std::string was = term_in(run.recipe, name);
    if (was == value || name == kWeightsNamesTerm) continue;
    if (name == kClassesTerm) {
      changes.of_run.emplace_back("the classes");
    } else if (name == kRecordsTerm && has_most_records_of(value, was)) {
      changes.slight.emplace_back("some of the training data");
    } else if (name == kRecordsTerm) {
      changes.of_run.emplace_back("the training data");
    } else if (name == kWeightsTerm) {
      changes.of_run.emplace_back("the first weights");
    } else if (name == kBatchTerm) {
      changes.slight.emplace_back("the batch size");
    } else if (name == kNetTerm) {
      changes.of_method.emplace_back("the net");
    } else if (!has_grown || std::ranges::count(kScheduleFields, name) == 0) {
      changes.of_method.push_back(fmt::format("`{}` (it was {})", name, was));
    }
  }
  return changes;
}

// A run that started from the best weights or a snapshot in its own folder has since written its
// own under that name.
bool has_written_over(const StoredRun& run, const std::vector<std::string>& weights,
                      const std::string& prefix) {
  const auto is_runs_name = [&](const std::filesystem::path& file) {
    const std::string name = file.filename();
    std::error_code ignored;
    return std::filesystem::equivalent(parent_folder(prefix), parent_folder(file), ignored) &&
           (name == kBestWeightsFile ||
            name.starts_with(std::filesystem::path(prefix).filename().string() + "_iter_"));
  };
  return term_in(run.recipe, kWeightsNamesTerm) == names_of_files(weights) &&
         std::ranges::any_of(weights, is_runs_name);
}

}  // namespace

NamedValues recipe_of(const Solver& solver) {
  const Params& params = solver.params();
  NamedValues recipe;
  add_data(solver, recipe);
  add_net(solver, recipe);
  for (const char* field : {"base_lr", "gamma", "power", "momentum", "momentum2", "rms_decay",
                            "delta", "weight_decay", "clip_gradients", "warmup_factor", "min_lr"})
    recipe[field] = fmt::format("{}", params.get<float>(field));
  for (const char* field : {"lr_policy", "regularization_type"})
    recipe[field] = params.get<std::string>(field);
  for (const char* field : kScheduleFields)
    recipe[field] = fmt::format("{}", fmt::join(params.list<int>(field), " "));
  return recipe;
}

void add_first_weights(const std::vector<std::string>& paths, NamedValues& recipe) {
  std::string sums;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
    sums += fmt::format("{:08x}", checksum_of_file(path, "weights file"));
  }
  recipe[kWeightsTerm] = sums;
  recipe[kWeightsNamesTerm] = names_of_files(paths);
}

void inherit_first_weights(const StoredRun& run, NamedValues& recipe) {
  for (const char* name : {kWeightsTerm, kWeightsNamesTerm})
    recipe[name] = term_in(run.recipe, name);
}

bool continues_run(const Solver& solver, NamedValues recipe,
                   const std::vector<std::string>& weights, const Snapshot& newest,
                   const TrainingOptions& options) {
  const int iteration = newest.state.iteration;
  // Resuming would then report another run's results as this one's.
  const bool leaves_nothing = iteration >= solver.params().get<int>("max_iter");
  const bool may_start_afresh = options.overwrite || (leaves_nothing && !options.continues);
  Changes changes;
  if (const std::optional<StoredRun>& run = newest.state.run) {
    // Who goes on with a run need not name its first weights again.
    if (weights.empty() ? may_start_afresh && leaves_nothing
                        : !has_written_over(*run, weights, snapshot_prefix_of(solver.params())))
      add_first_weights(weights, recipe);
    changes = changes_since(*run, solver, recipe);
    if (leaves_nothing && options.continues && iteration < run->max_iter)
      changes.of_run.push_back(fmt::format("its length (it was {} steps)", run->max_iter));
  }
  try {
    require_same_training(solver, newest);
  } catch (const Error&) {
    if (!may_start_afresh) throw;
    changes = {{"its layers, its classes or its solver `type`"}};
  }
  if (changes.listed().empty()) return true;
  if (may_start_afresh) {
    log_info(
        fmt::format("Starting afresh: the run of {} differs in {}", newest.path, changes.listed()));
    return false;
  }
  if (changes.of_run.empty() &&
      (changes.of_method.empty() || (!leaves_nothing && iteration < newest.state.run->max_iter))) {
    log_info("The run goes on with changes to " + changes.listed());
    return true;
  }
  throw Error(
      fmt::format("the run of `{}` differs from this one in {}", newest.path, changes.listed()),
      fmt::format(
          "give the flags that it had; or to go on all the same, pass `--snapshot={}`; or to start "
          "afresh and keep its files aside, pass `--overwrite`",
          newest.path));
}

}  // namespace lungo
