#include "device/cpu/spin_throttle.hpp"

#include <gtest/gtest.h>

namespace lungo::test {
namespace {

// The milliseconds for which it is on after each of these reports, which come when they are due.
std::vector<int> holds_after(const std::vector<bool>& starved) {
  SpinThrottle throttle;
  SpinThrottle::Clock::time_point now;
  std::vector<int> holds;
  for (const bool report : starved) {
    throttle.update(now, report);
    int waited = 0;
    for (; !throttle.is_due(now); now += std::chrono::milliseconds(1)) ++waited;
    holds.push_back(throttle.is_on() ? waited : 0);
  }
  return holds;
}

TEST(SpinThrottle, StaysOffOnCoresOfItsOwn) {
  EXPECT_EQ(holds_after({false, false, false}), (std::vector{0, 0, 0}));
}

TEST(SpinThrottle, LastsLongerWhileTheCoresStayShared) {
  EXPECT_EQ(holds_after(std::vector(11, true)),
            (std::vector{30, 0, 120, 0, 480, 0, 1920, 0, 2000, 0, 2000}));
  EXPECT_EQ(holds_after({true, false, true, true, false, true}),
            (std::vector{30, 0, 120, 0, 0, 30}));
}

}  // namespace
}  // namespace lungo::test
