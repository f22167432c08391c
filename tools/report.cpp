// lungo report: a run, or several beside each other, as one web page.
#include <filesystem>
#include <list>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "flags.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "report/comparison.hpp"
#include "test_data.hpp"

namespace lungo::tool {
namespace {

// A page reads its images last, so data that was converted for a test must stay.
using Scratch = std::list<std::optional<TemporaryFolder>>;

std::optional<report::TestedModel> test_for_report(const std::string& path, Scratch& scratch) {
  const TrainedModel model = only_model({path});
  const Params net = net_with_test_data(model, scratch.emplace_back());
  return test_and_analyse(model, net, *open_device(device_options())).tested;
}

// A run's logs are worth a page even if it cannot be tested, as before its first weights.
report::Subject subject_at(const std::string& path, Scratch& scratch) {
  report::Subject subject{path};
  require_path(path, "run folder or model file");
  const bool needs_test = !is_folder(path) || flag_was_given("data");
  if (needs_test && !FLAGS_analysis)
    throw UsageError("`--noanalysis` takes only a run's logs",
                     "give a run's folder, and no `--data`");
  std::optional<Error> lack_of_logs;
  try {
    if (is_folder(path)) subject.run.emplace(report::find_logs(path));
  } catch (const report::NoLogs& error) {
    lack_of_logs = error;
  }
  try {
    if (needs_test || (FLAGS_analysis && is_run_folder(path)))
      subject.tested = test_for_report(path, scratch);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    if (needs_test) throw;
    if (lack_of_logs)
      throw lack_of_logs->with_note("nor can it be tested: " + error.diagnostics().back().message);
    log_warning(error.with_note("so the page has no analysis of mistakes").diagnostics().back());
  }
  if (subject.run || subject.tested) return subject;
  throw lack_of_logs.value_or(
      Error(fmt::format("`{}` neither classifies nor detects in stored images", path),
            "give the folder of its run, for the curves"));
}

nlohmann::ordered_json report_json(const std::string& path,
                                   const std::vector<report::Comparison>& comparisons) {
  nlohmann::ordered_json result = {{"page", path}};
  for (const report::Comparison& one : comparisons) {
    result["comparisons"].push_back(
        {{"first", one.first},
         {"second", one.second},
         {"differences", one.differences ? as_json(*one.differences) : nullptr}});
  }
  return result;
}

void run_report(const Arguments& arguments) {
  check_test_data_flags();
  const bool compares = arguments.size() > 1;
  std::filesystem::path folder = FLAGS_out;
  if (folder.empty() && !compares) folder = is_folder(arguments[0]) ? arguments[0] : "";
  const std::string path = FLAGS_out.ends_with(".html")
                               ? folder
                               : folder / (compares ? "comparison.html" : "report.html");
  const Replaces earlier = Replaces::output_marked(report::kPageMark);
  try {
    require_creatable_folder(parent_folder(path), "the report's folder");
  } catch (const Error& error) {
    throw error.with_note("`--out` names the folder to write in");
  }
  require_replaceable(path, earlier);

  Scratch scratch;
  std::vector<report::Subject> subjects;
  std::vector<report::Comparison> comparisons;
  for (const std::string& argument : arguments) {
    subjects.push_back(subject_at(argument, scratch));
    if (subjects.size() > 1) comparisons.emplace_back(subjects.front(), subjects.back());
  }
  require_writable_folder(parent_folder(path), "the report's folder");
  write_file(
      path,
      compares ? report::comparison_page(subjects, comparisons) : report::page_of(subjects[0]),
      earlier);
  if (FLAGS_json) return print_json(report_json(path, comparisons));
  for (const report::Comparison& comparison : comparisons) {
    for (const std::string& line : comparison.verdicts()) fmt::print("{}\n", visible(line));
  }
  fmt::print("{}\n", visible(path));
}

const RegisterVerb kReport(
    {.name = "report",
     .summary = "Writes a web page of a run's mistakes and curves, or compares runs.",
     .synopsis = "RUN | MODEL_FILE [OTHER...] [--data=DATASET] [--out=DIR]",
     .example = "lungo report run",
     .flags = with_net_flags(with_test_data_flags({"out", "analysis", "ap_version", "overwrite"})),
     .min_arguments = 1,
     .max_arguments = report::Chart::kColours,
     .run = run_report});

}  // namespace
}  // namespace lungo::tool
