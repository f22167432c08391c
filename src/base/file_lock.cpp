#include "base/file_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/overwrite.hpp"
#include "base/text.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

std::string lock_file_for(const std::string& path) {
  const std::filesystem::path whole = std::filesystem::absolute(path);
  return std::filesystem::weakly_canonical(whole.parent_path()) /
         fmt::format(".{}.lock", whole.filename().string());
}

bool is_still_named(int descriptor, const std::string& file) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(file.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

void sign(int descriptor) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  if (ftruncate(descriptor, 0) == 0) dprintf(descriptor, "process %d on %s", getpid(), host.data());
}

}  // namespace

std::shared_ptr<FileLock> FileLock::try_lock(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<FileLock>> held;
  const std::scoped_lock guard(mutex);
  const std::string file = lock_file_for(path);
  std::shared_ptr<FileLock> lock = held[file].lock();
  while (!lock) {
    const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) {
      throw Error(
          fmt::format("cannot write `{}`: {}", file, std::generic_category().message(errno)),
          "choose a folder that you may write in");
    }
    // Some clusters' file systems have no locks, and must still be of use.
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor);
      return nullptr;
    }
    if (!is_still_named(descriptor, file)) {  // Its holder has just let go.
      close(descriptor);
      continue;
    }
    sign(descriptor);
    held[file] = lock = std::make_shared<FileLock>(file, descriptor);
  }
  return lock;
}

std::string FileLock::holder_of(const std::string& path) {
  const std::string holder = peek_file(lock_file_for(path));
  return holder.empty() ? "another process" : visible(holder);
}

FileLock::~FileLock() {
  unlink(file_.c_str());
  close(descriptor_);
}

}  // namespace lungo
