// What `predict` prints, and leaves in its output folder.
#pragma once

#include <set>

#include "predict/classes.hpp"
#include "verb.hpp"

namespace lungo::tool {

/// Makes file names of users' names, with no two alike.
class FileNames {
 public:
  std::string for_name(std::string name);

 private:
  std::set<std::string> taken_;
};

/// Throws Error if `file` is one of `inputs`. `what` would be written there.
void require_not_an_input(const std::string& file, const std::string& what,
                          const Arguments& inputs);

/// On standard output, unless that is for JSON.
void print_result(const std::string& lines);

/// Writes a .npy for each, and says where.
nlohmann::ordered_json save_blobs(const Blobs& blobs, const std::string& folder,
                                  const Arguments& inputs = {});

}  // namespace lungo::tool
