// lungo report: a run as one web page.
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "flags.hpp"
#include "report/page.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void run_report(const Arguments& arguments) {
  const report::RunRecord record(report::find_logs(arguments[0]));
  const std::filesystem::path folder = FLAGS_out.empty() ? arguments[0] : FLAGS_out;
  try {
    require_writable_folder(folder, "the report's folder");
  } catch (const Error& error) {
    throw error.with_note("`--out` names the folder to write in");
  }
  const std::string path = folder / "report.html";
  write_file(path, report::page_of(record), Replaces::output_marked(report::kPageMark));
  fmt::print("{}\n", visible(path));
}

const RegisterVerb kReport(
    {.name = "report",
     .summary = "Writes a web page of a run's curves, scores, test images and memory.",
     .synopsis = "DIR [--out=DIR]",
     .example = "lungo report run",
     .flags = {"out", "overwrite"},
     .min_arguments = 1,
     .max_arguments = 1,
     .run = run_report});

}  // namespace
}  // namespace lungo::tool
