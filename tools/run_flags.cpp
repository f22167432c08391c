#include "run_flags.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "data_flags.hpp"
#include "flags.hpp"
#include "net_flags.hpp"

DEFINE_string(train, "", "The LMDB to train on, in place of --data");
DEFINE_string(test, "", "The LMDB to test on");
DEFINE_double(epochs, 0,
              "How many times to go through the data; by default the model's own number");

namespace lungo::tool {
namespace {

// In a fixed order, so that it is the same whenever the same run is asked for.
std::string making_command(const std::string& model) {
  std::string command = model;
  for (const std::string& name : with_run_flags({"weights", "set"})) {
    if (name == "out" || !flag_was_given(name.c_str())) continue;
    std::string value = gflags::GetCommandLineFlagInfoOrDie(name.c_str()).current_value;
    if (name == "data" || name == "train" || name == "test")
      value = std::filesystem::proximate(value);  // However it was typed.
    command += fmt::format(" --{}={}", name, value);
  }
  return command;
}

}  // namespace

std::vector<std::string> with_run_flags(std::vector<std::string> own) {
  own.insert(own.end(), {"data", "train", "test", "out", "epochs"});
  return with_data_flags(std::move(own));
}

std::optional<double> epochs_in_flag() {
  if (!flag_was_given("epochs")) return std::nullopt;
  if (!(FLAGS_epochs > 0)) throw UsageError("`--epochs` must be above 0");
  return FLAGS_epochs;
}

scaffold::RunOptions run_options(const std::string& model) {
  if (FLAGS_data.empty()) {
    if (FLAGS_train.empty() && FLAGS_test.empty())
      throw UsageError("`--data` is missing", "give a dataset, or LMDBs as `--train` and `--test`");
    for (const char* flag : {"train", "test"}) require_flag(flag);
  } else if (!FLAGS_train.empty() || !FLAGS_test.empty()) {
    throw UsageError("give either `--data`, or `--train` and `--test`");
  }
  require_flag("out");
  std::vector<std::string> for_data = with_data_flags({});
  std::erase(for_data, "seed");
  require_data_for(for_data);

  scaffold::RunOptions options{.model = model,
                               .train = FLAGS_train,
                               .test = FLAGS_test,
                               .folder = FLAGS_out,
                               .weights = weights_in_flag(),
                               .settings = FLAGS_set,
                               .epochs = epochs_in_flag(),
                               .command = making_command(model)};
  if (!FLAGS_data.empty()) options.data = data_options(FLAGS_data);
  if (flag_was_given("seed"))
    options.settings = fmt::format("random_seed={},{}", FLAGS_seed, FLAGS_set);
  return options;
}

std::string describe_run(const std::string& model, const scaffold::RunSummary& summary) {
  return fmt::format("{} for {} {}: {:g} epoch{}, which is {} at batch {}, in {} of memory.",
                     visible(model), summary.classes.size(),
                     summary.classes.size() == 1 ? "class" : "classes", summary.epochs,
                     summary.epochs == 1 ? "" : "s", counted(summary.iterations, "step"),
                     summary.batch, format_bytes(summary.memory_bytes));
}

}  // namespace lungo::tool
