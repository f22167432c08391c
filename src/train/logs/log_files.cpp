#include "train/logs/log_files.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "train/logs/events.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnEvents = ".lungo";

double seconds_now() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<double>(std::chrono::floor<std::chrono::milliseconds>(now).count()) / 1000;
}

// A part that did fit is taken back, or it would spoil the next entry too.
void append_whole(const std::string& path, std::string_view bytes) {
  std::error_code unknown;
  const std::uintmax_t size = fs::file_size(path, unknown);
  if (std::FILE* file = std::fopen(path.c_str(), "ae")) {
    const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
    if (std::fclose(file) == 0 && is_written) return;
  }
  const std::string reason = std::generic_category().message(errno);
  if (!unknown) fs::resize_file(path, size, unknown);
  throw Error(fmt::format("cannot write `{}`: {}", path, reason),
              "check that the folder is there, and that its disk has room");
}

// TensorBoard stops for good if the file that it follows is gone. So that one is only emptied, and
// removed the next time.
void retire_events(const std::string& folder) {
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored); entry != fs::directory_iterator();
       entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kEventsPrefix) || !name.ends_with(kOwnEvents) ||
        entry->is_symlink(ignored))
      continue;
    if (fs::is_empty(entry->path(), ignored)) {
      fs::remove(entry->path(), ignored);
    } else {
      fs::resize_file(entry->path(), 0, ignored);
    }
  }
}

}  // namespace

LogFiles::LogFiles(const std::string& folder, int first_iteration)
    : lines_path_(fs::path(folder) / kLogFile) {
  require_writable_folder(folder, "the folder of the logs");
  remove_unfinished_files(folder + "/");
  const double time = seconds_now();
  std::string lines;
  std::string events = first_events(time);
  if (std::error_code ignored; fs::is_regular_file(lines_path_, ignored)) {
    std::vector<Diagnostic> faults =
        read_log(lines_path_, [&](const LogEntry& entry, std::string_view line) {
          if (entry.iteration >= first_iteration) return;
          lines.append(line) += '\n';
          events += event_of(entry);
        });
    if (!faults.empty()) {
      faults.front().help = "the log goes on without any such line";
      log_warning(faults.front());
    }
  }
  write_file(lines_path_, lines, Replaces::locked_file());
  // Not written aside and renamed, since TensorBoard would take up the file under its first name.
  events_path_ = fs::path(folder) / fmt::format("{}{:.3f}{}", kEventsPrefix, time, kOwnEvents);
  retire_events(folder);
  append_whole(events_path_, events);
}

void LogFiles::append(LogEntry entry) const {
  entry.time = seconds_now();
  const std::string line = entry.line();
  append_whole(lines_path_, line);
  // As it reads back, so that a resumed run gives the same names and values.
  if (const auto stored = LogEntry::parse(line)) append_whole(events_path_, event_of(*stored));
}

}  // namespace lungo
