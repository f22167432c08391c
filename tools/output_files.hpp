// What the verbs that run a trained net print, and the files that they leave.
#pragma once

#include <set>

#include "base/overwrite.hpp"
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

/// For the file of `--out`, before the work. Throws Error if it could not be written.
void require_free_to_write(const std::string& file, const Replaces& replaces);

/// As a JPEG that says that Lungo drew it, and so may be drawn again.
void write_drawing(const std::string& path, const Image& image);

/// On standard output, unless that is for JSON.
void print_result(const std::string& lines);

/// Writes a .npy for each, and says where. Without a folder, it gives their values instead.
nlohmann::ordered_json save_blobs(const Blobs& blobs, const std::string& folder);

}  // namespace lungo::tool
