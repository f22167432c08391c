// The flags that say how a dataset is read and stored.
#pragma once

#include <gflags/gflags.h>

#include "scaffold/run_data.hpp"

DECLARE_string(data);
DECLARE_string(format);
DECLARE_bool(gray);
DECLARE_uint64(seed);

namespace lungo::tool {

/// `own`, followed by the flags of `lungo convert` that bear on the data.
std::vector<std::string> with_data_flags(std::vector<std::string> own);

scaffold::DataOptions data_options(const std::string& path);

/// Throws UsageError if one of these flags is given without `--data`.
void require_data_for(const std::vector<std::string>& flags);

}  // namespace lungo::tool
