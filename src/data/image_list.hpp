// Caffe's list of images: a path and a label on each line.
#pragma once

#include <string>
#include <vector>

namespace lungo {

struct LabelledFile {
  std::string name;  ///< As the list gives it.
  std::string path;  ///< Where it is to be found.
  int label = 0;
  int line = 0;  ///< From 1; 0 if it is in no list.
};

/// Paths are under `root`. If that is empty, they are under the working directory or else beside
/// the list. Throws Error for lines that it cannot read, but not for files that are missing.
std::vector<LabelledFile> read_image_list(const std::string& path, const std::string& root);

/// Gives each name of a list its path, by the same rule.
void locate_listed(std::vector<LabelledFile>& files, const std::string& list,
                   const std::string& root);

}  // namespace lungo
