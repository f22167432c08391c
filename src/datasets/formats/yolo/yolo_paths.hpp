// Where the paths in a `data.yaml` and in its lists lead.
#pragma once

#include <filesystem>

#include "datasets/formats/yolo/data_yaml.hpp"

namespace lungo::datasets {

/// A path is taken as it is written. One that does not exist may be moved under the dataset's
/// folder, if exactly one place there fits, and `notes` then tells of it. Else it is an Error.
class YoloPaths {
 public:
  YoloPaths(const YoloSettings& settings, std::vector<std::string>& notes);

  /// What `path` names, or else the file's folder.
  const std::filesystem::path& dataset_folder() const { return folders_.front(); }
  std::filesystem::path place_of(const YoloSettings::Entry& entry);
  /// One for each line. An image that is missing among others is left for the caller to tell.
  std::vector<std::filesystem::path> images_in_list(const std::filesystem::path& list);

 private:
  std::vector<std::filesystem::path> as_written(const std::string& path) const;

  const YoloSettings& settings_;
  std::vector<std::string>& notes_;
  std::vector<std::filesystem::path> starts_;   // What `path` may mean.
  std::vector<std::filesystem::path> folders_;  // Those of them that exist, or the file's folder.
};

}  // namespace lungo::datasets
