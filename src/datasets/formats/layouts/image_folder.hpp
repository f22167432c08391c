// Finding the images that a file of annotations names.
#pragma once

#include <string>
#include <vector>

namespace lungo::datasets {

struct LocatedImages {
  std::vector<std::string> paths;
  std::vector<std::string> names;  ///< Without any folders of another machine.
  bool is_of_other_split = false;  ///< Their folder is named for one.
};

/// All under one folder, so that a file never draws from two places. `split` and `root` may be
/// empty. Adds to `notes` if the names had to lose folders, or the folder is an unlikely one.
/// Throws Error if no folder fits, or if two fit equally.
LocatedImages locate_images(const std::vector<std::string>& names, const std::string& listing,
                            const std::string& split, const std::string& root,
                            std::vector<std::string>& notes);

/// With `/` for `\`, and without that many folders at its start, or without all if it has fewer.
std::string without_first_folders(const std::string& path, std::size_t count);

}  // namespace lungo::datasets
