// OpenMP's threads spin for milliseconds at a barrier. That is fastest on cores of their own, but
// on shared cores it keeps the awaited thread from running, at every barrier.
#pragma once

#include <chrono>

namespace lungo {

/// Decides when to spin only briefly. A throttle hides what spinning would cost, so it lapses, and
/// lasts longer each time that it is needed again at once.
class SpinThrottle {
 public:
  using Clock = std::chrono::steady_clock;

  bool is_on() const { return is_on_; }
  bool is_due(Clock::time_point now) const { return now >= due_; }
  /// `starved`: since the last update, a thread has spent much of its time waiting for a core.
  void update(Clock::time_point now, bool starved);

 private:
  bool is_on_ = false;
  Clock::time_point due_;
  Clock::duration last_hold_{};
};

/// Call it before a parallel region. It leaves the waiting to the user who has set OMP_WAIT_POLICY
/// or GOMP_SPINCOUNT.
void throttle_spinning_on_shared_cores();

/// Ends the sleeping threads that this thread's throttle keeps.
void lift_spin_throttle();

}  // namespace lungo
