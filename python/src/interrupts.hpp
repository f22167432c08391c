// Lets Ctrl-C reach Python while Lungo computes.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <utility>

namespace lungo::python {

class Interrupts {
 public:
  /// Runs Python's signal handlers, and keeps what one raises. Call it without the GIL, which it
  /// takes only now and then, since another thread may be slow to give it up.
  bool have_come() {
    constexpr std::chrono::milliseconds kBetweenLooks{50};
    const auto now = std::chrono::steady_clock::now();
    if (!raised_ && now - last_look_ >= kBetweenLooks) {
      last_look_ = now;
      const nanobind::gil_scoped_acquire held;
      if (PyErr_CheckSignals() != 0) raised_ = std::make_exception_ptr(nanobind::python_error());
    }
    return static_cast<bool>(raised_);
  }

  void raise_any() {
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
  }

 private:
  std::chrono::steady_clock::time_point last_look_;
  std::exception_ptr raised_;
};

}  // namespace lungo::python
