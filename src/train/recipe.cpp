#include "train/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/checksum.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "format/portable_net.hpp"
#include "graph/description.hpp"

namespace lungo {
namespace {

// States hold these names.
constexpr const char* kDataTerm = "the training data";
constexpr const char* kWeightsTerm = "the first weights";
constexpr const char* kNetTerm = "the net";
// These are often worked out from the length of the run, which may grow.
constexpr std::array kScheduleFields = {"stepsize", "stepvalue", "warmup_iter"};

std::string field_term(const char* field) {
  return fmt::format("`{}`", field);
}

std::string data_term_of(const Solver& solver) {
  const std::string database = database_of(solver.net(0).layers());
  std::uint32_t names = 0;
  if (!database.empty()) {
    for (const std::string& name : class_names_of(database)) names = checksum(name + '\n', names);
  }
  std::string term = fmt::format("{:08x}", names);
  for (const Node& node : solver.model().net().graph().nodes) {
    if (const SourceLayer* layer = as_source(node)) {
      const Dataset& dataset = *layer->source().dataset;
      term += fmt::format(",{},{:x}", dataset.size(), fmt::join(dataset.fingerprint(), ","));
    }
  }
  return term;
}

// It has the same classes, and most of the same records.
bool is_mended(const std::string& data_term, const std::string& earlier) {
  const std::vector<std::string> now = split_list(data_term);
  const std::vector<std::string> before = split_list(earlier);
  const auto was_there = [&](const std::string& sum) {
    return std::ranges::count(before, sum) > 0;
  };
  return !before.empty() && now[0] == before[0] &&
         2 * std::ranges::count_if(now, was_there) > std::ssize(now) + 2;
}

struct Changes {
  std::vector<std::string> of_run;     // What no run can change as it goes on.
  std::vector<std::string> of_update;  // What people change to mend a run, and to try another.
  std::vector<std::string> slight;     // As when a run moves to other machines.

  std::string listed() const {
    std::vector<std::string> all = of_run;
    all.insert(all.end(), of_update.begin(), of_update.end());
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

  const bool has_new_length = run.max_iter != solver.params().get<int>("max_iter");
  for (const auto& [name, value] : recipe) {
    const auto stored = run.recipe.find(name);
    const std::string was = stored == run.recipe.end() ? "" : stored->second;
    const auto is_named = [&term = name](const char* field) { return field_term(field) == term; };
    if (was == value || (has_new_length && std::ranges::any_of(kScheduleFields, is_named)))
      continue;
    if (name == kDataTerm && is_mended(value, was)) {
      changes.slight.emplace_back("some of the training data");
    } else if (name == kDataTerm || name == kWeightsTerm) {
      changes.of_run.push_back(name);
    } else if (name == kNetTerm || is_named("iter_size")) {
      changes.slight.push_back(name);
    } else {
      changes.of_update.push_back(fmt::format("{} (it was {})", name, was));
    }
  }
  return changes;
}

}  // namespace

NamedValues recipe_of(const Solver& solver) {
  const Params& params = solver.params();
  NamedValues recipe = {
      {kDataTerm, data_term_of(solver)},
      {kNetTerm, fmt::format("{:08x}", checksum(portable_net("", solver.net(0).layers())))}};
  for (const char* field : {"base_lr", "gamma", "power", "momentum", "momentum2", "rms_decay",
                            "delta", "weight_decay", "clip_gradients", "warmup_factor", "min_lr"})
    recipe[field_term(field)] = fmt::format("{}", params.get<float>(field));
  for (const char* field : {"lr_policy", "regularization_type"})
    recipe[field_term(field)] = params.get<std::string>(field);
  recipe[field_term("iter_size")] = std::to_string(params.get<int>("iter_size"));
  for (const char* field : kScheduleFields)
    recipe[field_term(field)] = fmt::format("{}", fmt::join(params.list<int>(field), " "));
  return recipe;
}

void add_first_weights(const std::vector<std::string>& paths, NamedValues& recipe) {
  std::string sums;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
    sums += fmt::format("{:08x}", checksum_of_file(path, "weights file"));
  }
  if (!sums.empty()) recipe[kWeightsTerm] = sums;
}

void inherit_first_weights(const StoredRun& run, NamedValues& recipe) {
  recipe.erase(kWeightsTerm);
  if (run.recipe.contains(kWeightsTerm)) recipe[kWeightsTerm] = run.recipe.at(kWeightsTerm);
}

bool continues_run(const Solver& solver, const NamedValues& recipe, const Snapshot& newest,
                   bool overwrite) {
  // Resuming would then report another run's results as this one's.
  const bool leaves_nothing = newest.state.iteration >= solver.params().get<int>("max_iter");
  Changes changes;
  if (newest.state.run) changes = changes_since(*newest.state.run, solver, recipe);
  try {
    require_same_training(solver, newest);
  } catch (const Error&) {
    if (!leaves_nothing && !overwrite) throw;
    changes = {{"its layers or its solver `type`"}};
  }
  if (changes.listed().empty()) return true;
  if (leaves_nothing || overwrite) {
    log_info(
        fmt::format("Starting afresh: the run of {} differs in {}", newest.path, changes.listed()));
    return false;
  }
  if (changes.of_run.empty() &&
      (changes.of_update.empty() || newest.state.iteration < newest.state.run->max_iter)) {
    log_info("The run goes on with changes to " + changes.listed());
    return true;
  }
  throw Error(
      fmt::format("the run of `{}` differs from this one in {}", newest.path, changes.listed()),
      fmt::format("to go on from it all the same, pass `--snapshot={}`; to start afresh and "
                  "keep its files aside, pass `--overwrite`",
                  newest.path));
}

}  // namespace lungo
