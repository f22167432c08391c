#include "device/nvidia_libraries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <linux/limits.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <vector>

namespace lungo {
namespace {

namespace fs = std::filesystem;

// The working directory, which is Python's empty entry, is no place to take a library from.
std::vector<fs::path> python_search_path() {
  constexpr const char* kAsk =
      R"(python3 -c 'import sys; print(*filter(None, sys.path), sep="\n")' 2>/dev/null </dev/null)";
  std::vector<fs::path> folders;
  FILE* python = popen(kAsk, "re");
  if (python == nullptr) return folders;
  std::array<char, PATH_MAX> line{};
  while (std::fgets(line.data(), line.size(), python) != nullptr) {
    const std::string_view text = line.data();
    folders.emplace_back(text.substr(0, text.find('\n')));
  }
  pclose(python);
  return folders;
}

void* load_from_packages(const fs::path& site_packages, const std::string& name) {
  std::error_code absent;
  std::vector<fs::path> packages(fs::directory_iterator(site_packages / "nvidia", absent), {});
  std::ranges::sort(packages);
  for (const fs::path& package : packages) {
    if (void* library = dlopen((package / "lib" / name).c_str(), RTLD_NOW)) return library;
  }
  return nullptr;
}

}  // namespace

void* load_nvidia_library(const std::string& name) {
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  static const std::vector<fs::path> kSearchPath = python_search_path();
  for (const fs::path& folder : kSearchPath) {
    if (void* library = load_from_packages(folder, name)) return library;
  }
  return nullptr;
}

std::string file_of_loaded_library(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  const link_map* entry = nullptr;
  return library != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &entry) == 0 ? entry->l_name : "";
}

}  // namespace lungo
