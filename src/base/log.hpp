// The log, which glog writes to standard error, and checks of Lungo's own invariants.
#pragma once

#include <string>

#include "lungo/error.hpp"

namespace lungo {

enum class Severity { kInfo, kWarning, kFatal };

struct LogSink {
  void (*start)(const char* program);
  void (*write)(Severity severity, const std::string& line, const char* file, int file_line);
};
/// It is taken unless the log has begun, which without one has only warnings.
void offer_log_sink(const LogSink& offered);

/// Sends the log to standard error, unless glog's flags or variables say otherwise. A program
/// that has started glog itself keeps its settings.
void start_log(const char* program);

/// From now on, only log_own_warning is heard of this worker. The first speaks for them all.
void leave_log_to_first_worker(int worker);
bool is_log_left_to_another();

void log_info(const std::string& line, const char* file = __builtin_FILE(),
              int file_line = __builtin_LINE());

/// Something that the user can act on, and that does not stop the run.
void log_warning(const Diagnostic& warning, const char* file = __builtin_FILE(),
                 int file_line = __builtin_LINE());

/// For what only this worker can know.
void log_own_warning(Diagnostic warning, const char* file = __builtin_FILE(),
                     int file_line = __builtin_LINE());

/// For a warning about a file, which several nets of one run may be built from.
void log_warning_once(const Diagnostic& warning, const char* file = __builtin_FILE(),
                      int file_line = __builtin_LINE());

/// Aborts, with a stack trace. Never for bad input: that throws Error.
[[noreturn]] void fail_check(const char* condition, const char* file, int file_line);

}  // namespace lungo

// glog's CHECK without glog's header, which is slow to compile and which nvcc warns about.
#define LUNGO_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::lungo::fail_check(#condition, __FILE__, __LINE__))
