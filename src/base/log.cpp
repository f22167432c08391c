#include "base/log.hpp"

#include <cstdlib>
#include <mutex>
#include <set>

#include <atomic>
#include <cstdio>
#include "base/progress.hpp"

namespace lungo {
namespace {

int quiet_worker = 0;
std::mutex mutex;  // A program may build nets in several threads.

// The runtime is a guest in its program, and so speaks only of what is wrong.
constexpr LogSink kWarningsOnly{
    .start = [](const char* /*program*/) {},
    .write =
        [](Severity severity, const std::string& line, const char* /*file*/, int /*file_line*/) {
          if (severity != Severity::kInfo) std::fprintf(stderr, "%s\n", line.c_str());
        }};
constinit std::atomic<const LogSink*> chosen_sink = nullptr;

const LogSink& sink() {
  offer_log_sink(kWarningsOnly);
  return *chosen_sink;
}

}  // namespace

void offer_log_sink(const LogSink& offered) {
  const LogSink* none = nullptr;
  chosen_sink.compare_exchange_strong(none, &offered);
}

void leave_log_to_first_worker(int worker) {
  quiet_worker = worker;
}

bool is_log_left_to_another() {
  return quiet_worker > 0;
}

void start_log(const char* program) {
  const std::scoped_lock lock(mutex);
  sink().start(program);
}

void log_info(const std::string& line, const char* file, int file_line) {
  if (is_log_left_to_another()) return;
  Progress::clear_line();
  sink().write(Severity::kInfo, line, file, file_line);
}

void log_warning(const Diagnostic& warning, const char* file, int file_line) {
  if (!is_log_left_to_another()) log_own_warning(warning, file, file_line);
}

void log_own_warning(Diagnostic warning, const char* file, int file_line) {
  if (is_log_left_to_another())
    warning.message = "worker " + std::to_string(quiet_worker) + ": " + warning.message;
  Progress::clear_line();
  sink().write(Severity::kWarning, warning.render("warning"), file, file_line);
}

void log_warning_once(const Diagnostic& warning, const char* file, int file_line) {
  static std::set<std::string> given;
  const std::scoped_lock lock(mutex);
  if (given.insert(warning.render()).second) log_warning(warning, file, file_line);
}

void fail_check(const char* condition, const char* file, int file_line) {
  sink().write(
      Severity::kFatal,
      std::string("Check failed: ") + condition + " (this is a fault in Lungo; please report it)",
      file, file_line);
  std::abort();
}

}  // namespace lungo
