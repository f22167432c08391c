#include "base/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "base/log.hpp"
#include "base/units.hpp"

namespace lungo {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
std::atomic<bool> bar_is_showing = false;

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string title, std::string unit, Index total, Index start)
    : title_(std::move(title)),
      unit_(std::move(unit)),
      total_(total),
      start_(start),
      on_terminal_(!is_log_left_to_another() && isatty(STDERR_FILENO) != 0) {}

void Progress::update(Index done, const std::function<std::string()>& detail,
                      Clock::time_point now) {
  using namespace std::chrono_literals;
  const auto pause = on_terminal_ ? 100ms : (drawn_ == began_ ? 10s : 60s);
  if (is_log_left_to_another() || now - drawn_ < pause) return;
  drawn_ = now;
  const double seconds = std::chrono::duration<double>(now - began_).count();
  const std::string line = describe(done, seconds) + (detail ? "  " + detail() : "");
  if (!on_terminal_) return log_info(line);
  std::fputs((kEraseLine + line.substr(0, terminal_width() - 1)).c_str(), stderr);
  bar_is_showing = true;
}

std::string Progress::describe(Index done, double seconds) const {
  constexpr Index kWidth = 20;
  const Index filled = std::clamp<Index>(kWidth * done / std::max<Index>(total_, 1), 0, kWidth);
  std::string line = total_ == 0 ? fmt::format("{} {}", title_, done)
                                 : fmt::format("{} [{:<{}}] {}/{}", title_,
                                               std::string(filled, '#'), kWidth, done, total_);
  if (done <= start_ || seconds <= 0) return line;
  const double rate = static_cast<double>(done - start_) / seconds;
  line += fmt::format("  {} {}/s", format_count(rate), unit_);
  if (done <= total_)
    line += fmt::format("  {} left", format_duration(static_cast<double>(total_ - done) / rate));
  return line;
}

void Progress::clear_line() {
  if (bar_is_showing.exchange(false)) std::fputs(kEraseLine, stderr);
}

}  // namespace lungo
