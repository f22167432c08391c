// lungo new: a model of the zoo, fitted to the user's data.
#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "fit/new_run.hpp"
#include "fit/zoo_models.hpp"
#include "flags.hpp"
#include "net_flags.hpp"
#include "table.hpp"

DEFINE_string(train, "", "The LMDB to train on");
DEFINE_string(test, "", "The LMDB to test on");
DEFINE_double(epochs, 0,
              "How many times to go through the data; by default the model's own number");

namespace lungo::tool {
namespace {

void list_models() {
  nlohmann::ordered_json models = nlohmann::ordered_json::object();
  std::vector<std::vector<std::string>> rows = {{"Model", "What it is"}};
  for (const fit::ZooModel& model : fit::zoo_models()) {
    models[model.name] = model.summary;
    rows.push_back({model.name, model.summary});
  }
  FLAGS_json ? print_json({{"models", models}}) : print_table(rows, 2);
}

void run_new(const Arguments& arguments) {
  if (arguments.empty()) {
    if (!FLAGS_train.empty() || !FLAGS_out.empty())
      throw UsageError("`lungo new` needs the name of a model", "`lungo new` alone lists them");
    return list_models();
  }
  for (const char* flag : {"train", "test", "out"}) require_flag(flag);
  fit::RunOptions options{.model = arguments[0],
                          .train = FLAGS_train,
                          .test = FLAGS_test,
                          .folder = FLAGS_out,
                          .weights = split_list(FLAGS_weights),
                          .settings = FLAGS_set,
                          .overwrite = FLAGS_overwrite};
  if (flag_was_given("epochs")) {
    if (!(FLAGS_epochs > 0)) throw UsageError("`--epochs` must be above 0");
    options.epochs = FLAGS_epochs;
  }
  const fit::RunSummary summary = fit::new_run(options);
  const std::filesystem::path folder = FLAGS_out;
  if (FLAGS_json) {
    return print_json({{"solver", folder / "solver.prototxt"},
                       {"net", folder / "net.prototxt"},
                       {"classes", summary.classes},
                       {"batch", summary.batch},
                       {"epochs", summary.epochs},
                       {"iterations", summary.iterations},
                       {"memory_bytes", summary.memory_bytes}});
  }
  fmt::print("{} for {} {}: {:g} epoch{}, which is {} at batch {}, in {} of memory.\n",
             options.model, summary.classes.size(),
             summary.classes.size() == 1 ? "class" : "classes", summary.epochs,
             summary.epochs == 1 ? "" : "s", counted(summary.iterations, "step"), summary.batch,
             format_bytes(summary.memory_bytes));
  fmt::print("Train it with: lungo train --solver={}\n",
             visible((folder / "solver.prototxt").string()));
}

const RegisterVerb kNew(
    {.name = "new",
     .summary = "Lists the zoo, or fits one of its models to your data.",
     .synopsis = "[MODEL --train=LMDB --test=LMDB --out=DIR [--weights=FILE] [--epochs=N]]",
     .example = "lungo new ssd_mobilenet --train=train_lmdb --test=test_lmdb --out=run",
     .flags = {"train", "test", "out", "weights", "epochs", "set", "overwrite", "json"},
     .max_arguments = 1,
     .run = run_new});

}  // namespace
}  // namespace lungo::tool
