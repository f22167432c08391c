#include "device/cpu/background_sums.hpp"

#include "base/signals.hpp"

namespace lungo {

BackgroundSums::BackgroundSums(std::shared_ptr<ProcessGroup> process_group)
    : process_group_(std::move(process_group)) {
  const SignalsBlocked inherited;
  thread_ = std::thread(&BackgroundSums::work, this);
}

BackgroundSums::~BackgroundSums() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BackgroundSums::begin(std::span<float> values) {
  const std::lock_guard lock(mutex_);
  unfinished_.push_back(values);
  changed_.notify_all();
}

void BackgroundSums::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unfinished_.empty(); });
}

void BackgroundSums::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !unfinished_.empty(); });
    if (stopping_) return;
    const std::span<float> values = unfinished_.front();
    lock.unlock();
    process_group_->sum(values);
    lock.lock();
    unfinished_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace lungo
