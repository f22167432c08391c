// A run's log.jsonl, and the event file that says the same to TensorBoard.
#pragma once

#include "train/logs/entry.hpp"

namespace lungo {

/// Both files hold whole entries only. All that fails throws Error.
class LogFiles {
 public:
  /// Keeps what the folder's log has from before `first_iteration`: the run is about to do the rest
  /// again. The events are made anew from that.
  LogFiles(const std::string& folder, int first_iteration);

  /// Gives the entry the present time.
  void append(LogEntry entry) const;

 private:
  std::string lines_path_;
  std::string events_path_;
};

}  // namespace lungo
