#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "base/checksum.hpp"
#include "base/log.hpp"
#include "base/spelling.hpp"
#include "base/units.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUnfinished = ".partial";

class Descriptor {
 public:
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(descriptor_);
  }
  bool is_open() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// A name that just fits the file system has no room for a suffix.
std::string unfinished_name(const fs::path& path) {
  constexpr std::size_t kMostKept = 200;
  std::string name = path.filename();
  if (name.size() > kMostKept)
    name = fmt::format("{}{:08x}", name.substr(0, kMostKept), checksum(name));
  return path.parent_path() / fmt::format("{}.{}{}", name, getpid(), kUnfinished);
}

std::string last_failure() {
  return std::generic_category().message(errno);
}

std::string advice_for_missing(const fs::path& missing) {
  constexpr std::size_t kMostNeighbours = 1000;
  const std::string name = missing.filename().string();
  if (name.find('\\') != std::string::npos) return "separate folders with `/`, not `\\`";
  std::vector<std::string> neighbours;
  std::error_code ignored;
  for (fs::directory_iterator entry(parent_folder(missing.string()), ignored);
       entry != fs::directory_iterator() && neighbours.size() < kMostNeighbours;
       entry.increment(ignored)) {
    neighbours.push_back(entry->path().filename().string());
  }
  return suggest(name, neighbours, "correct the path, or create what it names");
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::error_code try_writing_in(const fs::path& folder) {
  std::string probe = (folder / ".lungo-probe-XXXXXX").string();
  const Descriptor file(mkstemp(probe.data()));
  const int failure = file.is_open() && write_all(file.get(), "?") ? 0 : errno;
  if (file.is_open()) unlink(probe.c_str());
  return {failure, std::generic_category()};
}

std::string nearest_existing(std::string folder) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && parent_folder(folder) != folder)
    folder = parent_folder(folder);
  return folder;
}

Error unwritable(const std::string& folder, std::string_view what, const Location& named_at,
                 const std::error_code& failure) {
  return {named_at, fmt::format("cannot write in {} `{}`: {}", what, folder, failure.message()),
          "choose a folder that you may write in"};
}

}  // namespace

std::string expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

std::string resolve_path(const std::string& written, const std::string& naming_file,
                         const Location& named_at) {
  std::string path = expand_home(written);
  std::string beside = fs::path(naming_file).parent_path() / path;
  std::error_code ignored;
  if (path.empty() || !fs::exists(beside, ignored)) return path;
  if (!fs::exists(path, ignored)) return beside;
  if (!fs::equivalent(path, beside, ignored)) {
    log_warning_once(
        {fmt::format("`{}` is taken from the working directory, but there is also `{}`", path,
                     beside),
         named_at,
         {},
         "if you mean that one, give its path from the working directory"});
  }
  return path;
}

std::string parent_folder(const std::string& path) {
  const fs::path parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

void require_path(const std::string& path, std::string_view what, const Location& named_at) {
  if (path.empty()) throw Error(named_at, fmt::format("no {} is named", what), "give its path");
  if (access(path.c_str(), F_OK) == 0) return;

  fs::path reached;
  for (const fs::path& part : fs::path(path)) {
    reached /= part;
    if (access(reached.c_str(), F_OK) != 0) break;
  }
  if (errno != ENOENT) {
    const std::string reason = last_failure();
    throw Error(named_at, fmt::format("cannot open {} `{}`: {}", what, path, reason),
                fmt::format("check that `{}` is a folder that you may enter",
                            parent_folder(reached.string())));
  }
  Diagnostic fault{reached == fs::path(path) ? fmt::format("{} `{}` does not exist", what, path)
                                             : fmt::format("cannot find {} `{}`: there is no `{}`",
                                                           what, path, reached.string()),
                   named_at,
                   {},
                   advice_for_missing(reached)};
  if (reached.is_relative()) {
    std::error_code ignored;
    fault.notes.push_back(
        fmt::format("the working directory is `{}`", fs::current_path(ignored).string()));
  }
  throw Error({fault});
}

std::string read_file(const std::string& path, std::string_view what, Index max_bytes) {
  const auto require_within_limit = [&](std::uintmax_t size) {
    if (size <= static_cast<std::uintmax_t>(max_bytes)) return;
    throw Error(
        fmt::format("{} `{}` is larger than the limit of {}", what, path, format_bytes(max_bytes)),
        "check that this is the right file");
  };
  note_input(path);
  std::string bytes;
  std::error_code has_no_size;  // As a pipe has none.
  if (const std::uintmax_t size = fs::file_size(path, has_no_size); !has_no_size) {
    require_within_limit(size);
    bytes.reserve(size);
  }
  read_in_chunks(path, what, [&](std::string_view chunk) {
    require_within_limit(bytes.size() + chunk.size());
    bytes += chunk;
    return true;
  });
  return bytes;
}

void read_in_chunks(const std::string& path, std::string_view what,
                    const std::function<bool(std::string_view)>& take) {
  require_path(path, what);
  const auto failure = [&] {
    const std::string reason = last_failure();
    return Error(fmt::format("cannot read {} `{}`: {}", what, path, reason),
                 "name a file that you may read");
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) throw failure();
  std::string chunk(std::size_t{1} << 16, '\0');
  while (const ssize_t got = read(file.get(), chunk.data(), chunk.size())) {
    if (got < 0 && errno != EINTR) throw failure();
    if (got > 0 && !take({chunk.data(), static_cast<std::size_t>(got)})) return;
  }
}

void require_writable_folder(const std::string& folder, std::string_view what,
                             const Location& named_at) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (!failure) failure = try_writing_in(folder);
  if (failure) throw unwritable(folder, what, named_at, failure);
}

void require_creatable_folder(const std::string& folder, std::string_view what,
                              const Location& named_at) {
  if (const auto failure = try_writing_in(nearest_existing(folder)))
    throw unwritable(folder, what, named_at, failure);
}

std::optional<Index> free_bytes_for(const std::string& folder) {
  std::error_code failure;
  const fs::space_info space = fs::space(nearest_existing(folder), failure);
  if (failure || space.capacity == 0) return std::nullopt;
  return static_cast<Index>(std::min<std::uintmax_t>(space.available, Index{1} << 62));
}

FileWriter::FileWriter(std::string path, Replaces replaces)
    : path_(std::move(path)), replaces_(std::move(replaces)), aside_(unfinished_name(path_)) {
  require_replaceable(path_, replaces_);
  descriptor_ = open(aside_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
  require(descriptor_ >= 0);
}

FileWriter::~FileWriter() {
  close(descriptor_);
  unlink(aside_.c_str());
}

void FileWriter::require(bool succeeded) const {
  if (succeeded) return;
  const char* help = "choose a place that you may write in";
  if (errno == ENOSPC || errno == EDQUOT) help = "free some space on that disk";
  if (errno == EFBIG) help = "raise the limit on the size of files (`ulimit -f`)";
  if (errno == ENAMETOOLONG) help = "choose a shorter name";
  const std::string reason = last_failure();
  throw Error(fmt::format("cannot write `{}`: {}", path_, reason), help);
}

void FileWriter::write(std::string_view bytes) {
  require(write_all(descriptor_, bytes));
}

void FileWriter::commit() {
  require(fsync(descriptor_) == 0);
  require_replaceable(path_, replaces_);  // A file may have come meanwhile.
  require(rename(aside_.c_str(), path_.c_str()) == 0);
  sync_parent_folder(path_);
}

void remove_unfinished_files(const std::string& prefix) {
  const std::string start = fs::path(prefix).filename();
  std::error_code ignored;
  for (fs::directory_iterator entry(parent_folder(prefix), ignored);
       entry != fs::directory_iterator(); entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(start) && name.ends_with(kUnfinished) && entry->is_regular_file(ignored))
      unlink(entry->path().c_str());
  }
}

void write_file(const std::string& path, std::string_view bytes, const Replaces& replaces) {
  FileWriter file(path, replaces);
  file.write(bytes);
  file.commit();
}

void sync_parent_folder(const std::string& path) {
  // Some network file systems cannot sync a folder. The file is whole in any case.
  const Descriptor folder(open(parent_folder(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) fsync(folder.get());
}

}  // namespace lungo
