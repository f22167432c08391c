// Runs one net for any number of threads.
#pragma once

#include <condition_variable>
#include <mutex>

#include "predict/net_runner.hpp"

namespace lungo {

/// A caller who is alone gets all of the device's threads. Callers who overlap each get a copy of a
/// small net, with one thread and the same weights. For a large net, or a GPU, they take turns.
class SharedRunner {
 public:
  explicit SharedRunner(NetRunner runner) : own_(std::move(runner)) {}

  Blobs run(const std::map<std::string, Array>& inputs);

 private:
  struct Copy {
    explicit Copy(NetRunner::Loan loan)
        : device(open_cpu(loan.device)), runner(std::move(loan), *device) {}

    std::unique_ptr<Backend> device;
    NetRunner runner;
  };
  class Turn;

  void prepare_copies();

  NetRunner own_;
  std::once_flag prepared_;

  std::mutex mutex_;
  std::condition_variable freed_;
  int running_ = 0;
  int most_running_ = 1;
  std::optional<NetRunner::Loan> loan_;
  std::list<Copy> idle_;
};

}  // namespace lungo
