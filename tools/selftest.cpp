#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "device_flags.hpp"
#include "flags.hpp"
#include "format/run_names.hpp"
#include "net_flags.hpp"
#include "scaffold/zoo_models.hpp"
#include "table.hpp"
#include "verb.hpp"
#include "verify/self_test.hpp"

DEFINE_string(only, "", "Run only the checks whose names have this text in them");
DEFINE_bool(zoo, true, "On a GPU, also check each of cuDNN's engines that the zoo's nets choose");

namespace lungo::tool {
namespace {

struct Summary {
  std::string subject;
  int checks = 0;
  int failures = 0;
  double largest_error = 0;
};

void print_results(const std::vector<Summary>& summaries, const std::string& device) {
  if (FLAGS_json) {
    nlohmann::ordered_json subjects = nlohmann::ordered_json::object();
    for (const Summary& summary : summaries) {
      subjects[summary.subject] = {{"checks", summary.checks},
                                   {"failures", summary.failures},
                                   {"largest_error", summary.largest_error}};
    }
    return print_json({{"device", device}, {"subjects", subjects}});
  }
  std::vector<std::vector<std::string>> rows = {{"Subject", "Checks", "Largest error", "Result"}};
  for (const Summary& summary : summaries) {
    rows.push_back({summary.subject, std::to_string(summary.checks),
                    fmt::format("{:.1e}", summary.largest_error),
                    summary.failures == 0 ? "ok" : fmt::format("{} FAILED", summary.failures)});
  }
  print_table(rows, 1);
  fmt::print("\nCompared {} with the plain path on the CPU.\n", device);
}

std::vector<LibraryPlan> plans_of_zoo(Backend& device) {
  std::set<std::string> folders;
  for (const scaffold::ZooModel& model : scaffold::zoo_models()) folders.insert(model.folder);
  Progress progress("Planning", "nets", std::ssize(folders));
  Index planned = 0;
  for (const std::string& folder : folders) {
    PrototxtReader reader("synthetic=true");
    const Solver solver(reader.read_solver(folder + "/" + kSolverFile), reader, device, {});
    progress.update(++planned);
  }
  return verify::smallest_for_each_engine(device.library_plans());
}

class SelfTest {
 public:
  void check_net(const Arguments& arguments) {
    Subject subject(arguments, Phase::kTrain);
    Backend& device = *subject.device;
    subject.fit_memory();
    const std::vector<LibraryPlan> plans = device.library_plans();
    if (plans.empty()) {
      throw UsageError(
          fmt::format("the net has no plan of cuDNN's to check on {}", device.description()),
          device.is_gpu() ? "it has no convolution, or `--cudnn` or `--cudnn_deny` leaves it none; "
                            "without a net, it checks the layers"
                          : "pass `--gpu=N`; without a net, it checks the layers");
    }
    run(verify::plan_checks("Plans of the net", plans), device);
  }

  void check_all() {
    const std::unique_ptr<Backend> device = open_with(false, false);
    run(verify::self_checks(), *device);
    if (device->is_gpu() && device_options().tf32) {
      const std::unique_ptr<Backend> rounding = open_with(true, false);
      run(verify::tf32_checks(), *rounding);
      check_zoo("Plans of the zoo in TF32", *rounding);
    }
    if (const auto rounding = open_with(false, true); rounding->multiplies_in_bf16()) {
      run(verify::bf16_checks(), *rounding);
      if (rounding->is_gpu()) check_zoo("Plans of the zoo in bf16", *rounding);
    }
    device_ = device->description();
  }

  void report();

 private:
  static std::unique_ptr<Backend> open_with(bool tf32, bool bf16) {
    DeviceOptions options = device_options();
    options.tf32 = tf32;
    options.bf16 = bf16;
    return open_device(options);
  }

  // Planning takes a while, so `--only` must name a part of the subject, or start with it.
  void check_zoo(const std::string& subject, Backend& device) {
    if (FLAGS_zoo &&
        (subject.find(FLAGS_only) != std::string::npos || FLAGS_only.starts_with(subject)))
      run(verify::plan_checks(subject, plans_of_zoo(device)), device);
  }

  void run(std::vector<verify::SelfCheck> checks, Backend& device);

  std::string device_;
  std::vector<Summary> summaries_;
  std::vector<Diagnostic> mismatches_;
};

void SelfTest::run(std::vector<verify::SelfCheck> checks, Backend& device) {
  device_ = device.description();
  std::erase_if(checks,
                [](const auto& check) { return check.name.find(FLAGS_only) == std::string::npos; });
  const std::unique_ptr<Backend> oracle = open_cpu({.optimize = false});
  Progress progress("Checking", "checks", std::ssize(checks));
  for (const verify::SelfCheck& check : checks) {
    if (summaries_.empty() || summaries_.back().subject != check.subject())
      summaries_.push_back({check.subject()});
    Summary& summary = summaries_.back();
    const verify::Difference difference = verify::run_check(check, *oracle, device);
    ++summary.checks;
    summary.largest_error = std::max(summary.largest_error, difference.error);
    if (difference.error > verify::tolerance_for(device)) {
      ++summary.failures;
      mismatches_.push_back({fmt::format("check `{}` fails: {}", check.name, difference.where)});
    }
    progress.update(&check - checks.data() + 1);
  }
}

void SelfTest::report() {
  if (summaries_.empty())
    throw UsageError(fmt::format("no check has `{}` in its name", FLAGS_only));

  print_results(summaries_, device_);
  if (mismatches_.empty()) return;
  mismatches_.back().help =
      "report this, for a plugin's layer to its author, with the output of `lungo device_query`; "
      "unless finite differences found it, `--cudnn_deny`, `--cudnn=false` or `--optimize=false` "
      "may avoid it";
  throw Error(mismatches_);
}

void run_selftest(const Arguments& arguments) {
  SelfTest test;
  const bool has_net = !arguments.empty() || !FLAGS_model.empty() || !FLAGS_solver.empty();
  has_net ? test.check_net(arguments) : test.check_all();
  test.report();
}

const RegisterVerb kSelftest({.name = "selftest",
                              .summary = "Compares every layer and solver, or a net's plans on a "
                                         "GPU, with the plain path on the CPU.",
                              .synopsis = "[RUN | MODEL_FILE | --model=FILE | --solver=FILE] "
                                          "[--gpu=N] [--only=TEXT] [--plugin=FILE]",
                              .example = "lungo selftest --gpu=0",
                              .flags = with_net_flags({"only", "zoo", "model", "solver", "phase"}),
                              .max_arguments = 1,
                              .run = run_selftest});

}  // namespace
}  // namespace lungo::tool
