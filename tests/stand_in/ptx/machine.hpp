// Runs a kernel on the CPU.
#pragma once

#include "stand_in/memory.hpp"
#include "stand_in/ptx/races.hpp"

namespace stand_in::ptx {

struct Launch {
  unsigned blocks = 0;
  unsigned threads = 0;
  std::vector<char> parameters;
  std::uint64_t seed = 0;  ///< Of the order of the blocks, their warps, and the lanes of those.
};

/// Throws Fault for a race, for an access that is misaligned or outside the memory that it names,
/// and for a barrier that not all threads come to.
Traffic run(const Kernel& kernel, const Launch& launch, const Memory& memory);

}  // namespace stand_in::ptx
