#include "format/hub_cache.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <random>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

bool has_hex_digits(const std::string& text, std::size_t count) {
  return text.size() == count && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

fs::path hub_cache_root() {
  for (const auto& [variable, below] : {std::pair{"HF_HUB_CACHE", ""},
                                        {"HF_HOME", "/hub"},
                                        {"XDG_CACHE_HOME", "/huggingface/hub"},
                                        {"HOME", "/.cache/huggingface/hub"}}) {
    if (const std::string folder = hub_variable(variable); !folder.empty())
      return fs::absolute(expand_home(folder + below));
  }
  throw Error("there is no home folder to keep downloaded weights in", "set HF_HOME to a folder");
}

}  // namespace

std::string hub_variable(const char* name) {
  constexpr const char* kSpaces = " \t\r\n";
  const char* value = std::getenv(name);
  std::string text = value != nullptr ? value : "";
  text.erase(text.find_last_not_of(kSpaces) + 1);
  return text.erase(0, text.find_first_not_of(kSpaces));
}

bool is_commit_hash(const std::string& text) {
  return has_hex_digits(text, kSha1Digits);
}

bool is_blob_hash(const std::string& text) {
  return has_hex_digits(text, kSha1Digits) || has_hex_digits(text, kSha256Digits);
}

fs::path incomplete_path_for(const fs::path& path) {
  return fmt::format("{}.{:08x}.incomplete", path.string(), std::random_device()());
}

HubCache::HubCache(std::string repository)
    : repository_(std::move(repository)),
      root_(hub_cache_root()),
      folder_(root_ /
              ("models--" + std::string(repository_).replace(repository_.find('/'), 1, "--"))) {}

std::optional<fs::path> HubCache::weights() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  const fs::path path = folder_ / "snapshots" / commit / kHubWeightsFile;
  std::error_code ignored;
  if (!is_commit_hash(commit) || !fs::is_regular_file(path, ignored)) return std::nullopt;
  return path;
}

fs::path HubCache::blob(const std::string& hash) const {
  LUNGO_CHECK(is_blob_hash(hash));
  return folder_ / "blobs" / hash;
}

fs::path HubCache::lock(const std::string& hash) const {
  LUNGO_CHECK(is_blob_hash(hash));
  return root_ / ".locks" / folder_.filename() / (hash + ".lock");
}

void HubCache::publish(const std::string& commit, const std::string& hash) const {
  LUNGO_CHECK(is_commit_hash(commit));
  const fs::path link = folder_ / "snapshots" / commit / kHubWeightsFile;
  // A cache that is up to date may be read-only.
  if (std::error_code ignored; weights() == link && fs::equivalent(link, blob(hash), ignored))
    return;
  fs::create_directories(link.parent_path());
  fs::create_directories(folder_ / "refs");

  const TemporaryFile new_link(incomplete_path_for(link));
  fs::create_symlink("../../blobs/" + hash, new_link.path());
  fs::rename(new_link.path(), link);

  // Not in refs/, where Python's client would take a leftover for a branch.
  const TemporaryFile new_ref(incomplete_path_for(blob(hash).replace_filename("main")));
  std::ofstream ref(new_ref.path());
  if (!(ref << commit << std::flush))
    throw fs::filesystem_error("cannot write", new_ref.path(), {errno, std::generic_category()});
  fs::rename(new_ref.path(), folder_ / "refs/main");
}

}  // namespace lungo
