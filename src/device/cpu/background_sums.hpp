// Sums over a process group on a thread of their own, so that the CPU computes meanwhile.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "distributed/process_group.hpp"

namespace lungo {

class BackgroundSums {
 public:
  explicit BackgroundSums(std::shared_ptr<ProcessGroup> process_group);
  BackgroundSums(const BackgroundSums&) = delete;
  BackgroundSums& operator=(const BackgroundSums&) = delete;
  /// Waits for the sum that is under way, and drops the rest.
  ~BackgroundSums();

  void begin(std::span<float> values);
  void finish();

 private:
  void work();

  std::shared_ptr<ProcessGroup> process_group_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::span<float>> unfinished_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace lungo
