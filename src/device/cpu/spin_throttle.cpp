#include "device/cpu/spin_throttle.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <future>
#include <optional>
#include <thread>

#include "base/signals.hpp"

namespace lungo {
namespace {

// libgomp reads its variables once, as it is loaded, and has no call to change the spin. But its
// manual says that it spins only 100 times while it has more threads than there are cores. These
// sleeping threads make that so.
class SleepingProcessGroup {
 public:
  SleepingProcessGroup() {
    const SignalsBlocked blocked;
    // Detached, since a forked child could not join it.
    std::thread([ended = end_.get_future()] {
#pragma omp parallel num_threads(omp_get_num_procs())
#pragma omp master
      ended.wait();
    }).detach();
  }

 private:
  std::promise<void> end_;  // Its destructor wakes the process group.
};

// Whether this thread has waited for a core for a quarter of its time, since it last asked.
bool thread_was_starved() {
  constexpr std::int64_t kLeastNanoseconds = 4'000'000;
  struct Nanoseconds {
    std::int64_t running = 0;
    std::int64_t waiting = 0;
  };
  thread_local Nanoseconds before;
  Nanoseconds now;
  std::ifstream("/proc/thread-self/schedstat") >> now.running >> now.waiting;
  const std::int64_t running = now.running - before.running;
  const std::int64_t waiting = now.waiting - before.waiting;
  before = now;
  return waiting > std::max(running / 3, kLeastNanoseconds);
}

bool any_thread_was_starved() {
  bool starved = false;
#pragma omp parallel reduction(|| : starved)
  starved = thread_was_starved();
  return starved;
}

// Each thread that starts regions has a pool of its own.
thread_local SpinThrottle spin_throttle;
thread_local std::optional<SleepingProcessGroup> sleeping_process_group;

}  // namespace

void SpinThrottle::update(Clock::time_point now, bool starved) {
  constexpr Clock::duration kWatch = std::chrono::milliseconds(20);
  constexpr Clock::duration kFirstHold = std::chrono::milliseconds(30);
  constexpr Clock::duration kLongestHold = std::chrono::seconds(2);
  if (!is_on_)
    last_hold_ = starved ? std::clamp(4 * last_hold_, kFirstHold, kLongestHold) : Clock::duration{};
  is_on_ = starved && !is_on_;
  due_ = now + (is_on_ ? last_hold_ : kWatch);
}

void throttle_spinning_on_shared_cores() {
  static const bool kUserChose =
      std::getenv("OMP_WAIT_POLICY") != nullptr || std::getenv("GOMP_SPINCOUNT") != nullptr;
  if (kUserChose || omp_get_max_threads() == 1 || omp_get_level() > 0 ||
      !spin_throttle.is_due(SpinThrottle::Clock::now()))
    return;
  const bool starved = any_thread_was_starved();
  spin_throttle.update(SpinThrottle::Clock::now(), starved);
  if (spin_throttle.is_on()) {
    sleeping_process_group.emplace();
  } else {
    sleeping_process_group.reset();
  }
}

void lift_spin_throttle() {
  spin_throttle = {};
  sleeping_process_group.reset();
}

}  // namespace lungo
