// The files of gflags' `--flagfile`.
#pragma once

#include <string>
#include <vector>

#include "lungo/error.hpp"

namespace lungo::tool {

struct FlagLine {
  std::string text;  ///< As in "--name=value".
  Location at;
};

/// The flags that are meant for `lungo` or `caffe`. A line that is no flag and no comment lists the
/// programs that the flags after it are for.
std::vector<FlagLine> read_flag_file(const std::string& path);

}  // namespace lungo::tool
