// All that a run has left in the folder of its logs.
#pragma once

#include <map>

#include "report/chart.hpp"
#include "train/logs/details.hpp"
#include "train/logs/entry.hpp"

namespace lungo::report {

struct RunRecord {
  /// Throws Error for a log that is damaged.
  explicit RunRecord(const std::string& logs_folder);

  std::string folder;
  std::map<Scalar::Kind, std::map<std::string, std::vector<Point>>> curves;  ///< By their tags.
  std::optional<LogEntry> latest;
  std::map<int, LogEntry> latest_tests;  ///< By test net.
  std::optional<RunDetails> details;
  TestDetails test_details;  ///< Empty unless they are of the first of `latest_tests`.
};

class NoLogs : public Error {
 public:
  using Error::Error;
};

/// The logs in `folder`, or a little below it. Of several, those written last. Throws NoLogs if
/// there are none.
std::string find_logs(const std::string& folder);

}  // namespace lungo::report
