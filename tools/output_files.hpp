// What `predict` prints, and leaves in its output folder.
#pragma once

#include <set>

#include "data/image.hpp"
#include "predict/classes.hpp"
#include "verb.hpp"

namespace lungo::tool {

/// Makes file names of users' names, with no two alike and room for a suffix.
class FileNames {
 public:
  std::string for_name(std::string name);

 private:
  std::set<std::string> taken_;
};

/// As a JPEG that says that Lungo drew it, and so may be drawn again.
void write_drawing(const std::string& path, const Image& image);

/// On standard output, unless that is for JSON.
void print_result(const std::string& lines);

/// Writes a .npy for each, and says where. Without a folder, it gives their values instead.
nlohmann::ordered_json save_blobs(const Blobs& blobs, const std::string& folder);

}  // namespace lungo::tool
