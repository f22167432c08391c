// With liblungo.so in the process from its start, the log is glog's, as Caffe's is.
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <array>

#include "base/files.hpp"
#include "base/log.hpp"

namespace lungo {
namespace {

void set_unless_given(const char* flag, const char* value) {
  gflags::SetCommandLineOptionWithMode(flag, value, gflags::SET_FLAG_IF_DEFAULT);
}

void start_glog(const char* program) {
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

void write_to_glog(Severity severity, const std::string& line, const char* file, int file_line) {
  constexpr std::array kLevels = {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_FATAL};
  google::LogMessage(file, file_line, kLevels.at(static_cast<int>(severity))).stream() << line;
}

constexpr LogSink kGlog{start_glog, write_to_glog};
[[maybe_unused]] const bool kGlogIsOffered = (offer_log_sink(kGlog), true);

}  // namespace
}  // namespace lungo
