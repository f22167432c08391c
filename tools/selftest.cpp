#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "device_flags.hpp"
#include "flags.hpp"
#include "table.hpp"
#include "verb.hpp"
#include "verify/self_test.hpp"

DEFINE_string(only, "", "Run only the checks whose names have this text in them");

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

void run_checks(std::vector<verify::SelfCheck> checks, Backend& device,
                std::vector<Summary>& summaries, std::vector<Diagnostic>& mismatches) {
  std::erase_if(checks,
                [](const auto& check) { return check.name.find(FLAGS_only) == std::string::npos; });
  const std::unique_ptr<Backend> oracle = open_cpu({.optimize = false});
  Progress progress("Checking", "checks", std::ssize(checks));
  for (const verify::SelfCheck& check : checks) {
    if (summaries.empty() || summaries.back().subject != check.subject())
      summaries.push_back({check.subject()});
    Summary& summary = summaries.back();
    const verify::Difference difference = verify::run_check(check, *oracle, device);
    ++summary.checks;
    summary.largest_error = std::max(summary.largest_error, difference.error);
    if (difference.error > verify::tolerance_for(device)) {
      ++summary.failures;
      mismatches.push_back({fmt::format("check `{}` fails: {}", check.name, difference.where)});
    }
    progress.update(&check - checks.data() + 1);
  }
}

void run_selftest(const Arguments& /*arguments*/) {
  const auto open_with = [](bool tf32, bool bf16) {
    DeviceOptions options = device_options();
    options.tf32 = tf32;
    options.bf16 = bf16;
    return open_device(options);
  };
  const std::unique_ptr<Backend> device = open_with(false, false);
  std::vector<Summary> summaries;
  std::vector<Diagnostic> mismatches;
  run_checks(verify::self_checks(), *device, summaries, mismatches);
  if (device->is_gpu() && device_options().tf32)
    run_checks(verify::tf32_checks(), *open_with(true, false), summaries, mismatches);
  if (const auto rounding = open_with(false, true); rounding->multiplies_in_bf16())
    run_checks(verify::bf16_checks(), *rounding, summaries, mismatches);
  if (summaries.empty()) throw UsageError(fmt::format("no check has `{}` in its name", FLAGS_only));

  print_results(summaries, device->description());
  if (mismatches.empty()) return;
  mismatches.back().help =
      "report this, for a plugin's layer to its author, with the output of `lungo device_query`; "
      "unless finite differences found it, `--cudnn=false` or `--optimize=false` may avoid it";
  throw Error(mismatches);
}

const RegisterVerb kSelftest(
    {.name = "selftest",
     .summary = "Compares every layer and solver, on a device, with the plain path on the CPU.",
     .synopsis = "[--gpu=N] [--only=TEXT] [--plugin=FILE]",
     .example = "lungo selftest --gpu=0",
     .flags = with_device_flags({"only", "plugin", "json"}),
     .run = run_selftest});

}  // namespace
}  // namespace lungo::tool
