#include "predict/shared_runner.hpp"

#include <thread>

namespace lungo {

// It holds a copy, unless nobody else was running.
class SharedRunner::Turn {
 public:
  explicit Turn(SharedRunner& shared) : shared_(shared) {
    std::unique_lock lock(shared.mutex_);
    shared.freed_.wait(lock, [&] { return shared.running_ < shared.most_running_; });
    if (shared.running_ > 0) {
      if (shared.idle_.empty()) shared.idle_.emplace_back(shared.loan_->again());
      copy_.splice(copy_.end(), shared.idle_, shared.idle_.begin());
    }
    ++shared.running_;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(shared_.mutex_);
    shared_.idle_.splice(shared_.idle_.begin(), copy_);
    --shared_.running_;
    shared_.freed_.notify_all();
  }

  NetRunner& runner() { return copy_.empty() ? shared_.own_ : copy_.front().runner; }

 private:
  SharedRunner& shared_;
  std::list<Copy> copy_;
};

Blobs SharedRunner::run(const std::map<std::string, Array>& inputs) {
  Turn turn(*this);
  Blobs blobs = turn.runner().run(inputs);
  std::call_once(prepared_, &SharedRunner::prepare_copies, this);
  return blobs;
}

// The first pass has shown what the net takes.
void SharedRunner::prepare_copies() {
  auto copies = static_cast<int>(std::thread::hardware_concurrency());
  while (copies > 1 && !own_.can_run_copies(copies)) copies /= 2;
  if (copies < 2) return;
  const std::scoped_lock lock(mutex_);
  loan_ = own_.lend();
  most_running_ = copies;
}

}  // namespace lungo
