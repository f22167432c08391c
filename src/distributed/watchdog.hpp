// Ends a job whose workers have stopped making progress, and names those at fault.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "distributed/link.hpp"

namespace lungo {

/// It has a thread of its own, because the others may be stuck in MPI or on a GPU.
class Watchdog {
 public:
  Watchdog(Link& link, double timeout_seconds);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Call whenever this worker enters an exchange with the others.
  void note_progress() { ++progress_; }
  /// Without them, workers go by their numbers alone.
  void set_whereabouts(std::vector<std::string> whereabouts);

 private:
  struct Other {
    Index progress = 0;
    Index silent_ticks = 0;
  };

  void watch();
  std::vector<int> culprits() const;
  [[noreturn]] void end_job(const std::vector<int>& culprits) const;

  Link& link_;
  double timeout_seconds_;
  std::atomic<Index> progress_ = 0;
  std::vector<Other> others_;

  std::mutex mutex_;  // Guards the next two.
  std::vector<std::string> whereabouts_;
  bool stopping_ = false;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace lungo
