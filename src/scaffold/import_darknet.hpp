// Makes a net and its weights from Darknet's files.
#pragma once

#include <string>

namespace lungo::scaffold {

struct ImportOptions {
  std::string cfg;
  std::string weights;  ///< May be empty, as may the next.
  std::string names;
  std::string folder;
};

/// After a fault, nothing has been written.
void import_darknet(const ImportOptions& options);

}  // namespace lungo::scaffold
