#include "format/hub.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>
#include <regex>

#include "base/library_folder.hpp"
#include "base/log.hpp"
#include "format/hub/download.hpp"

namespace lungo {
namespace {

bool is_hub_name(const std::string& name) {
  constexpr std::size_t kLongest = 2 * 96 + 1;
  // The hub's own rule, which also makes the name safe in a URL and in a path.
  static const std::regex kRepository(R"((?!.*(--|\.\.))\w([\w.-]*\w)?/\w([\w.-]*\w)?)");
  static const std::regex kFile(
      R"(.*\.(caffemodel|solverstate|binaryproto|prototxt|safetensors|weights|conv\.\d+|h5|hdf5|)"
      R"(pth?|bin|ckpt|pkl|onnx|np[yz]|zip|tar|gz))",
      std::regex::icase);
  if (name.size() > kLongest || !std::regex_match(name, kRepository) ||
      std::regex_match(name, kFile))
    return false;
  std::error_code ignored;
  const std::filesystem::file_status owner =
      std::filesystem::symlink_status(name.substr(0, name.find('/')), ignored);
  return !std::filesystem::is_directory(owner) && !std::filesystem::is_symlink(owner);
}

bool is_hub_offline() {
  return std::regex_match(hub_variable("HF_HUB_OFFLINE"),
                          std::regex("1|on|yes|true", std::regex::icase));
}

void update_from_hub(const HubCache& cache) {
  const std::string path = library_folder() + "/liblungo_hub.so";
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* update = library != nullptr ? dlsym(library, "lungo_update_from_hub") : nullptr;
  if (update == nullptr) {
    throw Error(fmt::format("cannot load the hub's client: {}", dlerror()),
                "install libcurl and OpenSSL, or Lungo again");
  }
  reinterpret_cast<decltype(&lungo_update_from_hub)>(update)(cache);
}

}  // namespace

std::string local_weights(const std::string& name) {
  if (!is_hub_name(name)) return name;
  const HubCache cache(name);
  try {
    if (!is_hub_offline()) update_from_hub(cache);
  } catch (const HubUnavailable& failure) {
    if (!cache.weights()) {
      throw Error(
          fmt::format("`{}` is no file, and cannot be downloaded: {}", name, failure.what()),
          "check the network and HF_ENDPOINT, or give the path of a weights file")
          .with_note(fmt::format("`{}` has no copy of it", cache.root().string()));
    }
    log_info(fmt::format("Using the cached copy of {}, because {}", name, failure.what()));
  }
  if (const std::optional<std::filesystem::path> weights = cache.weights()) return *weights;
  throw Error(fmt::format("`{}` is no file, and HF_HUB_OFFLINE forbids downloading it", name),
              "unset HF_HUB_OFFLINE, or give the path of a weights file")
      .with_note(fmt::format("`{}` has no copy of it", cache.root().string()));
}

}  // namespace lungo
