// What a YOLO dataset says of itself, in Ultralytics' `data.yaml` or in a list of names.
#pragma once

#include <string>
#include <vector>

#include "datasets/formats/layouts/annotated_folder.hpp"
#include "lungo/error.hpp"

namespace lungo::datasets {

struct YoloSettings {
  /// A folder of images or a list of them, as it is written.
  struct Entry {
    std::string split;
    std::string path;
    Location place;

    bool operator==(const Entry& other) const { return split == other.split && path == other.path; }
  };

  std::string file;                ///< Empty if there is none.
  std::vector<std::string> names;  ///< By number. One that the file skips is empty.
  Index keypoint_values = 0;       ///< After each box.
  std::string path;
  std::vector<Entry> entries;
};

bool is_yaml(const std::string& path);

/// Whether its name is one that files of YOLO's class names have.
bool is_names_file(const std::string& path);

YoloSettings read_data_yaml(const std::string& path);

/// From a file in the dataset, or the names alone from one just above it. Throws Error if several
/// disagree.
YoloSettings find_yolo_settings(const DatasetFiles& dataset);

}  // namespace lungo::datasets
