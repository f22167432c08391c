// The workers that train one model together. By default there is only this one.
#pragma once

#include "distributed/link.hpp"

namespace lungo {

class Watchdog;

/// Every worker makes the same calls in the same order, one at a time. If none of them gets on for
/// the timeout, the process ends with status 1, and names those that the others are waiting for.
class ProcessGroup {
 public:
  ProcessGroup();
  ProcessGroup(std::unique_ptr<Link> link, double timeout_seconds);
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup();

  const Seat& seat() const { return seat_; }
  int workers() const { return seat_.workers; }
  /// The one worker that writes the log and the files.
  bool leads() const { return seat_.worker == 0; }

  /// Every worker's, in their order.
  std::vector<std::string> gather(const std::string& own);
  std::vector<std::vector<double>> gather(const std::vector<double>& own);
  std::string leaders(const std::string& own) { return gather(own).front(); }
  bool any(bool own);
  void sum(std::span<float> values);
  /// For an exchange that goes another way, as NCCL's do.
  void note_progress();

  /// Waits for the others, at the end of a job that has gone well.
  void finish();

 private:
  std::unique_ptr<Link> link_;
  Seat seat_;
  std::unique_ptr<Watchdog> watchdog_;
};

/// This process's place in its job, for code that is handed no ProcessGroup, such as a Python
/// layer.
const Seat& process_seat();

}  // namespace lungo
