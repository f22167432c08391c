#include "distributed/watchdog.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/signals.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

// Time is counted in ticks, so that a job that is suspended as a whole loses none.
constexpr Index kTicksInSecond = 4;

}  // namespace

Watchdog::Watchdog(Link& link, double timeout_seconds)
    : link_(link), timeout_seconds_(timeout_seconds), others_(link.seat().workers) {
  const SignalsBlocked inherited;
  thread_ = std::thread(&Watchdog::watch, this);
}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watchdog::set_whereabouts(std::vector<std::string> whereabouts) {
  const std::lock_guard lock(mutex_);
  whereabouts_ = std::move(whereabouts);
}

void Watchdog::watch() {
  // So that one report is enough, the others give the first worker time to end the job.
  const double grace = link_.seat().worker == 0 ? 0 : 3;
  const auto tick = std::chrono::milliseconds(1000 / kTicksInSecond);
  Index still_ticks = 0;
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, tick, [&] { return stopping_; })) {
    const std::vector<std::optional<Index>> heard = link_.beat(progress_);
    ++still_ticks;
    for (std::size_t worker = 0; worker < heard.size(); ++worker) {
      Other& other = others_[worker];
      if (heard[worker].value_or(other.progress) != other.progress) still_ticks = 0;
      other = {heard[worker].value_or(other.progress), heard[worker] ? 0 : other.silent_ticks + 1};
    }
    if (static_cast<double>(still_ticks) > (timeout_seconds_ + grace) * kTicksInSecond)
      end_job(culprits());
  }
}

// Those that have fallen silent, or else those that the rest are waiting for.
std::vector<int> Watchdog::culprits() const {
  const Index least = std::ranges::min(others_, {}, &Other::progress).progress;
  std::vector<int> silent;
  std::vector<int> behind;
  for (int worker = 0; worker < std::ssize(others_); ++worker) {
    if (static_cast<double>(others_[worker].silent_ticks) > timeout_seconds_ * kTicksInSecond / 2)
      silent.push_back(worker);
    if (others_[worker].progress == least) behind.push_back(worker);
  }
  return silent.empty() ? behind : silent;
}

void Watchdog::end_job(const std::vector<int>& culprits) const {
  std::vector<std::string> names;
  names.reserve(culprits.size());
  for (const int worker : culprits) {
    names.push_back(whereabouts_.empty()
                        ? fmt::format("worker {}", worker)
                        : fmt::format("worker {} ({})", worker, whereabouts_[worker]));
  }
  const Error error(culprits.size() == others_.size()
                        ? fmt::format("no worker has made progress for {:g} s", timeout_seconds_)
                        : fmt::format("the job has waited {:g} s for {}", timeout_seconds_,
                                      fmt::join(names, " and ")),
                    "look at that machine, its disk and the network, or raise `--worker_timeout`; "
                    "`--snapshot=auto` goes on from the newest snapshot");
  fmt::print(stderr, "{}\n", error.what());
  _exit(1);
}

}  // namespace lungo
