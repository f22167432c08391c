#include "format/hub.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/library_folder.hpp"
#include "base/log.hpp"
#include "format/hub/download.hpp"

namespace lungo {
namespace {

// The hub's own rule, which also makes the name safe in a URL and in a path.
bool is_repository_part(const std::string& part) {
  constexpr std::size_t kLongest = 96;
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !part.empty() && part.size() <= kLongest && is_word(part.front()) &&
         is_word(part.back()) &&
         std::ranges::all_of(part, [&](char c) { return is_word(c) || c == '.' || c == '-'; }) &&
         part.find("--") == std::string::npos && part.find("..") == std::string::npos;
}

bool is_among(const std::string& word, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words,
                             [&](const char* one) { return strcasecmp(word.c_str(), one) == 0; });
}

bool ends_as_a_file(const std::filesystem::path& name) {
  return name.stem().extension() == ".conv" ||  // As Darknet's darknet53.conv.74 does.
         is_among(name.extension(),
                  {".caffemodel", ".solverstate", ".binaryproto", ".prototxt", ".safetensors",
                   ".weights", ".h5", ".hdf5", ".pt", ".pth", ".bin", ".ckpt", ".pkl", ".onnx",
                   ".npy", ".npz", ".zip", ".tar", ".gz"});
}

bool is_hub_name(const std::string& name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos || !is_repository_part(name.substr(0, slash)) ||
      !is_repository_part(name.substr(slash + 1)) || ends_as_a_file(name))
    return false;
  std::error_code ignored;
  const std::filesystem::file_status owner =
      std::filesystem::symlink_status(name.substr(0, slash), ignored);
  return !std::filesystem::is_directory(owner) && !std::filesystem::is_symlink(owner);
}

bool is_hub_offline() {
  return is_among(hub_variable("HF_HUB_OFFLINE"), {"1", "on", "yes", "true"});
}

void update_from_hub(const HubCache& cache) {
  void* update = module_function("liblungo_hub.so", "lungo_update_from_hub");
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
