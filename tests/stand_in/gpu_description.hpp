// Real GPUs as cuDNN takes them when there is no driver to ask.
#pragma once

#include <cstdint>
#include <string>

namespace stand_in {

/// Roughly a T4, an H100 or an RTX 5090, for architecture 75, 90 or 120.
std::string describe_gpu(std::int64_t architecture);

}  // namespace stand_in
