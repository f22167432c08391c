#include "report/run_record.hpp"

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace lungo::report {
namespace {

namespace fs = std::filesystem;

constexpr int kLevelsSearched = 2;  // As in run/snapshots/lenet.logs.

using Found = std::vector<std::pair<fs::file_time_type, std::string>>;

void note_if_logs(const fs::path& folder, Found& found) {
  std::error_code absent;
  const fs::file_time_type written = fs::last_write_time(folder / kLogFile, absent);
  if (!absent) found.emplace_back(written, folder);
}

void search(const fs::path& folder, int levels, Found& found) {
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored); entry != fs::directory_iterator();
       entry.increment(ignored)) {
    if (!entry->is_directory(ignored)) continue;
    if (entry->path().filename().string().ends_with(kLogsSuffix)) {
      note_if_logs(entry->path(), found);
    } else if (levels > 1) {
      search(entry->path(), levels - 1, found);
    }
  }
}

}  // namespace

std::string find_logs(const std::string& folder) {
  Found found;
  note_if_logs(folder, found);
  if (found.empty()) search(folder, kLevelsSearched, found);
  if (found.empty()) {
    throw NoLogs(fmt::format("there is no log of a run in `{}`", folder),
                 fmt::format("train first, or give the folder of the snapshots: the log is "
                             "SNAPSHOT_PREFIX{}/{}",
                             kLogsSuffix, kLogFile));
  }
  const std::string newest = std::ranges::max(found).second;
  if (found.size() > 1) {
    log_info(fmt::format("Of {} runs, {} is the latest. For another, give its own {} folder",
                         found.size(), visible(newest), kLogsSuffix));
  }
  return newest;
}

RunRecord::RunRecord(const std::string& logs_folder) : folder(logs_folder) {
  // First, so that during a run they can only be older than the log.
  details = read_run_details(folder);
  std::optional<TestDetails> tested = read_test_details(folder);

  const std::vector<Diagnostic> faults =
      read_log(fs::path(folder) / kLogFile, [&](LogEntry entry, std::string_view) {
        for (const Scalar& scalar : entry.scalars()) {
          if (scalar.kind == Scalar::Kind::kBreakdown) continue;
          std::vector<Point>& points = curves[scalar.kind][scalar.tag];
          // In logs that have been joined by hand, the later lines count.
          while (!points.empty() && points.back().x >= entry.iteration) points.pop_back();
          points.push_back({static_cast<double>(entry.iteration), scalar.value});
        }
        if (entry.test_net) latest_tests[*entry.test_net] = entry;
        latest = std::move(entry);
      });
  if (!faults.empty()) throw Error({faults.front()});
  if (tested && latest_tests.contains(0) && latest_tests[0].iteration == tested->iteration)
    test_details = std::move(*tested);
}

}  // namespace lungo::report
