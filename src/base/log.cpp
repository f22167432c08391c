#include "base/log.hpp"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <cstdlib>
#include <mutex>
#include <set>

#include "base/files.hpp"
#include "base/progress.hpp"

namespace lungo {
namespace {

int quiet_worker = 0;
std::mutex mutex;  // A program may build nets in several threads.

void set_unless_given(const char* flag, const char* value) {
  gflags::SetCommandLineOptionWithMode(flag, value, gflags::SET_FLAG_IF_DEFAULT);
}

}  // namespace

void leave_log_to_first_worker(int worker) {
  quiet_worker = worker;
}

bool is_log_left_to_another() {
  return quiet_worker > 0;
}

void start_log(const char* program) {
  const std::scoped_lock lock(mutex);
  if (google::IsGoogleLoggingInitialized()) return;
  set_unless_given("alsologtostderr", "true");
  if (!FLAGS_log_dir.empty()) {
    require_writable_folder(FLAGS_log_dir, "the log folder");
  } else if (FLAGS_alsologtostderr) {
    set_unless_given("logtostderr", "true");
  }
  // Scripts that plot Caffe's log expect "I1225 ...".
  set_unless_given("log_year_in_prefix", "false");
  google::InitGoogleLogging(program);
}

void log_info(const std::string& line, const char* file, int file_line) {
  if (is_log_left_to_another()) return;
  Progress::clear_line();
  google::LogMessage(file, file_line, google::GLOG_INFO).stream() << line;
}

void log_warning(const Diagnostic& warning, const char* file, int file_line) {
  if (!is_log_left_to_another()) log_own_warning(warning, file, file_line);
}

void log_own_warning(Diagnostic warning, const char* file, int file_line) {
  if (is_log_left_to_another())
    warning.message = "worker " + std::to_string(quiet_worker) + ": " + warning.message;
  Progress::clear_line();
  google::LogMessage(file, file_line, google::GLOG_WARNING).stream() << warning.render("warning");
}

void log_warning_once(const Diagnostic& warning, const char* file, int file_line) {
  static std::set<std::string> given;
  const std::scoped_lock lock(mutex);
  if (given.insert(warning.render()).second) log_warning(warning, file, file_line);
}

void fail_check(const char* condition, const char* file, int file_line) {
  google::LogMessage(file, file_line, google::GLOG_FATAL).stream()
      << "Check failed: " << condition << " (this is a fault in Lungo; please report it)";
  std::abort();
}

}  // namespace lungo
