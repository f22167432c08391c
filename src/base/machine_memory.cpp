#include "base/machine_memory.hpp"

#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr Index kKibibyte = 1024;

// The number after the word `key`, or at the start of the file if that is empty.
std::optional<Index> number_in(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && word != key && file >> word;) continue;
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* prefix;  // Of the keys in memory.stat that cover the groups below too.
};
constexpr CgroupFiles kVersion1{"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                "memory.usage_in_bytes", "total_"};
constexpr CgroupFiles kVersion2{"/sys/fs/cgroup", "memory.max", "memory.current", ""};

Index free_in_cgroup(const std::string& root, const CgroupFiles& files, fs::path group) {
  Index least = std::numeric_limits<Index>::max();
  for (;; group = group.parent_path()) {
    const fs::path folder = root + files.mount + group.string();
    if (const std::optional<Index> limit = number_in(folder / files.limit)) {
      Index used = number_in(folder / files.usage).value_or(0);
      for (const char* cache : {"inactive_file", "active_file"})
        used -= number_in(folder / "memory.stat", files.prefix + std::string(cache)).value_or(0);
      least = std::min(least, *limit - std::max<Index>(used, 0));
    }
    if (group == group.parent_path()) return least;
  }
}

}  // namespace

Index private_bytes() {
  return number_in("/proc/self/status", "RssAnon:").value_or(0) * kKibibyte;
}

Index resident_bytes() {
  return number_in("/proc/self/status", "VmRSS:").value_or(0) * kKibibyte;
}

Index available_bytes(const std::string& root) {
  constexpr Index kUnknown = Index{1} << 40;
  Index least = number_in(root + "/proc/meminfo", "MemAvailable:").value_or(kUnknown) * kKibibyte;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // Such as "4:memory:/job" or "0::/job".
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    const std::string controller = line.substr(first, second - first);
    if (second == std::string::npos || (!controller.empty() && controller != "memory")) continue;
    least = std::min(least, free_in_cgroup(root, controller.empty() ? kVersion2 : kVersion1,
                                           line.substr(second + 1)));
  }
  return std::max<Index>(least, 0);
}

void trim_heap() {
  malloc_trim(0);
}

}  // namespace lungo
