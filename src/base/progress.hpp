// A progress bar with rate and time left.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "lungo/shape.hpp"

namespace lungo {

/// Draws on standard error if that is a terminal, and leaves no trace. Otherwise long work gets a
/// line in the log now and then.
/// Use it from one thread.
class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  /// `unit` is a plural, such as "records". Work resumed from `start` is timed from there. A
  /// `total` of 0 is not known.
  Progress(std::string title, std::string unit, Index total, Index start = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear_line(); }

  /// Cheap enough to call for every item. `detail` is asked only if it is to be shown.
  void update(Index done, const std::function<std::string()>& detail = {},
              Clock::time_point now = Clock::now());

  /// The bar's text after `seconds` of work.
  std::string describe(Index done, double seconds) const;

  /// Removes any bar, so that a line of the log can take its place.
  static void clear_line();

 private:
  std::string title_;
  std::string unit_;
  Index total_;
  Index start_;
  bool on_terminal_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point drawn_ = began_;
};

}  // namespace lungo
