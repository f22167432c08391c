// One repository in the hub's cache, laid out as Python's client has it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace lungo {

inline constexpr const char* kHubWeightsFile = "model.safetensors";

/// Without the spaces at its ends. Empty if it is not set.
std::string hub_variable(const char* name);

// Whatever a server says is checked with these before it becomes part of a path.
bool is_commit_hash(const std::string& text);
/// A SHA-256, or the SHA-1 of a git blob.
bool is_blob_hash(const std::string& text);

class HubCache {
 public:
  /// `repository` is a valid OWNER/NAME.
  explicit HubCache(std::string repository);

  const std::string& repository() const { return repository_; }
  const std::filesystem::path& root() const { return root_; }

  /// Those of the latest commit that was fetched.
  std::optional<std::filesystem::path> weights() const;

  std::filesystem::path blob(const std::string& hash) const;
  /// The file that is locked while that blob is downloaded.
  std::filesystem::path lock(const std::string& hash) const;
  /// Makes a blob that is there the `weights`. Processes may do so at once.
  void publish(const std::string& commit, const std::string& hash) const;

 private:
  std::string repository_;
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

/// Beside `path`, and no other process's.
std::filesystem::path incomplete_path_for(const std::filesystem::path& path);

}  // namespace lungo
