// A file of the hub's cache, which is named by its checksum and appears only once it matches that.
#pragma once

#include <cstdio>
#include <memory>
#include <string_view>

#include "base/signals.hpp"
#include "format/hub_cache.hpp"

namespace lungo::hub {

bool has_whole_blob(const HubCache& cache, const std::string& hash);

/// These throw std::filesystem::filesystem_error if the cache cannot be written.
class BlobWriter {
 public:
  /// Waits for any process that is writing the same blob, Python's client included.
  BlobWriter(const HubCache& cache, std::string hash);

  void write(std::string_view bytes);
  /// False if what was written has another checksum.
  [[nodiscard]] bool commit();

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
  static File open(const std::filesystem::path& path);

  std::string hash_;
  std::filesystem::path path_;
  File lock_;
  TemporaryFile incomplete_;
  File file_{nullptr, nullptr};
};

}  // namespace lungo::hub
