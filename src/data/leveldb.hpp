// LevelDB, which was Caffe's first database. Lungo only converts from it.
#pragma once

#include <string>

#include <filesystem>
#include "lungo/shape.hpp"

namespace lungo {

inline bool is_leveldb(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(std::filesystem::path(folder) / "CURRENT", ignored);
}

/// Copies every key and value as it is, and returns their number. `from` is not written to.
Index copy_leveldb_to_lmdb(const std::string& from, const std::string& to);

}  // namespace lungo
