// The formats, one to a file, and the choice among them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/part.hpp"

namespace lungo::datasets {

struct Format {
  std::string name;
  std::vector<std::string> options;  ///< Those of ReadOptions that mean something to it.
  /// By a glance. Where several formats of objects recognise a folder, each reads it.
  bool (*recognises)(const std::string& path) = nullptr;
  std::vector<Part> (*open)(const std::string& path, const ReadOptions&) = nullptr;
  bool marks_objects = false;  ///< It then gives one Part, of AnnotatedFiles.
};

Format lmdb_format();
Format mnist_format();
Format cifar10_format();
Format cifar100_format();
Format voc_format();
Format coco_format();
Format labelme_format();
Format yolo_format();
Format cvat_format();
Format label_studio_format();
Format csv_format();
Format pairs_format();
Format list_format();
Format folders_format();

/// Whether it is a folder with several folders of images, which may be classes or splits.
bool looks_like_class_folders(const std::string& path);
/// Whether the folder is a dataset, whatever LMDBs it holds.
bool has_files_of_a_dataset(const std::string& folder);
/// The `data.yaml` in it that says where its images are; or empty.
std::string data_yaml_in(const std::string& folder);

/// Each in the format that `options` names, or else in the one that describes its images. Throws
/// Error if that is none or unclear, or if an option means nothing to any of them.
std::vector<Part> read_parts(const std::vector<std::string>& paths, const ReadOptions& options);

/// For a dataset with files for each split: a Part for `train` and one for `test`, which has a
/// fault if `open` throws.
std::vector<Part> train_and_test_parts(const std::function<Part(const std::string& split)>& open);

}  // namespace lungo::datasets
