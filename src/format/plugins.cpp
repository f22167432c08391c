#include "format/plugins.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "lungo/version.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

struct Plugins {
  std::vector<std::string> loaded;
  std::set<std::string> file_names;  // Of those, before links are followed.
  std::string loading;
  std::map<std::string, std::vector<Diagnostic>> faults;  // A library registers only once.
};

Plugins& plugins() {
  static Plugins state;
  return state;
}

std::vector<std::string> search_path() {
  const char* variable = std::getenv("LUNGO_PLUGIN_PATH");
  std::string entries = variable != nullptr ? variable : "";
  std::vector<std::string> folders;
  for (std::size_t start = 0; start < entries.size();) {
    const std::size_t end = std::min(entries.find(':', start), entries.size());
    if (end > start) folders.push_back(entries.substr(start, end - start));
    start = end + 1;
  }
  return folders;
}

bool is_bare_name(const std::string& name) {
  return name.find('/') == std::string::npos;
}

std::vector<std::string> file_names_for(const std::string& bare_name) {
  return {bare_name, bare_name + ".so", "lib" + bare_name + ".so"};
}

std::optional<std::string> find_in_search_path(const std::string& bare_name) {
  for (const fs::path entry : search_path()) {
    for (const std::string& name : file_names_for(bare_name)) {
      for (const fs::path& file : {entry / name, entry}) {
        std::error_code ignored;
        if (file.filename() == name && fs::is_regular_file(file, ignored)) return file;
      }
    }
  }
  return std::nullopt;
}

void open_plugin(const std::string& name, const std::string& path) {
  Plugins& state = plugins();
  state.loading = path;
  const bool opened = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr;
  state.loading.clear();
  if (!opened) {
    throw Error(fmt::format("cannot load plugin `{}`: {}", name, dlerror()),
                "build it with `lungo_add_plugin`, against Lungo " LUNGO_VERSION);
  }
  std::vector<Diagnostic> faults = state.faults[path];
  for (Diagnostic& fault : faults)
    fault.message = fmt::format("plugin `{}`: {}", name, fault.message);
  if (!faults.empty()) throw Error(faults);
  state.loaded.push_back(path);
}

void load_plugin_file(const std::string& name) {
  Plugins& state = plugins();
  require_path(name, "plugin");
  const std::string path = fs::canonical(name);
  if (std::ranges::count(state.loaded, path) == 0) open_plugin(name, path);
  state.file_names.insert(fs::path(name).filename());
}

}  // namespace

void load_plugin(const std::string& name) {
  if (!is_bare_name(name)) return load_plugin_file(name);
  if (const auto file = find_in_search_path(name)) return load_plugin_file(*file);
  throw Error(fmt::format("there is no plugin `{}` in LUNGO_PLUGIN_PATH", name),
              fmt::format("give its path; in the working directory, that is `./{}`", name));
}

void require_allowed_plugin(const std::string& name, const std::string& path,
                            const Location& named_at) {
  load_plugins_from_environment();
  const Plugins& state = plugins();
  std::error_code absent;
  if (std::ranges::count(state.loaded, fs::canonical(path, absent).string()) > 0) return;
  if (is_bare_name(name)) {
    const auto is_loaded = [&](const std::string& file) { return state.file_names.contains(file); };
    if (std::ranges::any_of(file_names_for(name), is_loaded)) return;
  }
  const std::string file = absent ? "FILE" : visible(is_bare_name(path) ? "./" + path : path);
  throw Error(
      named_at, fmt::format("plugin `{}` is a program that you have not allowed", visible(name)),
      fmt::format("if you trust it, pass `--plugin={}`, or add that to LUNGO_PLUGIN_PATH", file));
}

void load_plugins_from_environment() {
  for (const std::string& entry : search_path()) {
    require_path(entry, "entry of LUNGO_PLUGIN_PATH");
    std::vector<std::string> files = {entry};
    if (fs::is_directory(entry)) {
      files.clear();
      for (const fs::path& file : fs::directory_iterator(entry)) {
        if (file.extension() == ".so") files.push_back(file);
      }
      std::sort(files.begin(), files.end());
    }
    for (const std::string& file : files) load_plugin_file(file);
  }
}

const std::vector<std::string>& loaded_plugins() {
  return plugins().loaded;
}

const std::string& loading_plugin() {
  return plugins().loading;
}

void refuse_plugin(const Diagnostic& fault) {
  if (!loading_plugin().empty()) return plugins().faults[loading_plugin()].push_back(fault);
  std::fprintf(stderr, "%s\n", fault.render().c_str());
  std::_Exit(1);
}

}  // namespace lungo
