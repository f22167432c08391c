// A dataset with a file of annotations for each image, in whatever layout.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "datasets/annotated_source.hpp"
#include "datasets/part.hpp"

namespace lungo::datasets {

struct FileFormat {
  std::string name;                                          ///< For messages.
  std::string extension;                                     ///< With the dot.
  bool (*is_annotation)(const std::string& file) = nullptr;  ///< By a glance at its start.
  AnnotationReader read;
  bool may_lack_file = false;  ///< An image without a file has no objects, and is not unlabelled.
};

struct DatasetFiles {
  /// Everything below a folder, or else one annotation and the images beside it.
  explicit DatasetFiles(const std::string& source);

  std::string path;
  std::string root;
  std::vector<std::string> files;  ///< Relative to `root`.
  bool is_one_file = false;
};

class AnnotatedFolder {
 public:
  /// Reads every annotation of every split, for the names of the classes.
  AnnotatedFolder(DatasetFiles dataset, FileFormat format, int threads);

  const std::set<std::string>& class_names() const { return class_names_; }

  /// With the classes that were found, in the order of their names.
  Part open() const;
  Part open(std::vector<Category> classes) const;

 private:
  void scan();
  void scan_other_splits();

  DatasetFiles dataset_;
  FileFormat format_;
  int threads_;
  std::set<std::string> class_names_;
  std::vector<AnnotatedImage> images_;
};

}  // namespace lungo::datasets
