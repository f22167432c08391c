// LevelDB, which was Caffe's first database. Lungo only converts from it.
#pragma once

#include <string>

#include "lungo/shape.hpp"

namespace lungo {

bool is_leveldb(const std::string& folder);

/// Copies every key and value as it is, and returns their number. `from` is not written to.
Index copy_leveldb_to_lmdb(const std::string& from, const std::string& to);

}  // namespace lungo
