// lungo new: a model of the zoo, fitted to the user's data.
#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "flags.hpp"
#include "run_flags.hpp"
#include "scaffold/zoo_models.hpp"
#include "table.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void list_models() {
  nlohmann::ordered_json models = nlohmann::ordered_json::object();
  std::vector<std::vector<std::string>> rows = {{"Model", "What it is"}};
  for (const scaffold::ZooModel& model : scaffold::zoo_models()) {
    models[model.name] = model.summary;
    if (model.name.ends_with("-seg")) continue;
    const std::string name = model.name + (model.variables.contains("masks") ? "[-seg]" : "");
    rows.push_back({name, model.summary});
  }
  FLAGS_json ? print_json({{"models", models}}) : print_table(rows, 2);
}

void run_new(const Arguments& arguments) {
  if (arguments.empty()) {
    if (flag_was_given("train") || flag_was_given("data") || !FLAGS_out.empty())
      throw UsageError("`lungo new` needs the name of a model", "`lungo new` alone lists them");
    return list_models();
  }
  const scaffold::RunSummary summary = scaffold::new_run(run_options(arguments[0]));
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
  fmt::print("{}\nTrain it with: lungo train {}{}\n", describe_run(arguments[0], summary),
             visible(FLAGS_out), FLAGS_overwrite ? " --overwrite" : "");
}

const RegisterVerb kNew(
    {.name = "new",
     .summary = "Lists the zoo, or fits one of its models to your data.",
     .synopsis = "[MODEL --data=DATASET --out=DIR [--weights=FILE] [--epochs=N]]",
     .example = "lungo new ssd_mobilenet --data=my_dataset --out=run",
     .flags = with_run_flags({"weights", "set", "plugin", "overwrite", "threads", "json"}),
     .max_arguments = 1,
     .run = run_new});

}  // namespace
}  // namespace lungo::tool
