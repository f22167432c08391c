// Holds a new run's LMDBs in a hidden folder, until all else has succeeded.
#pragma once

#include <filesystem>
#include <vector>

#include "base/file_lock.hpp"

namespace lungo::scaffold {

/// Unless they are published, it leaves the run's folder as it was.
class StagedData {
 public:
  /// Throws Error if another process is converting into the run.
  explicit StagedData(const std::filesystem::path& run);
  StagedData(const StagedData&) = delete;
  StagedData& operator=(const StagedData&) = delete;
  ~StagedData();

  /// Where the LMDBs are to be written.
  const std::filesystem::path& folder() const { return folder_; }
  void publish() const;
  /// By their paths within a run's folder.
  static std::vector<std::string> files();

 private:
  std::filesystem::path run_;
  std::filesystem::path folder_;
  bool is_new_run_;
  std::shared_ptr<FileLock> lock_;
};

}  // namespace lungo::scaffold
