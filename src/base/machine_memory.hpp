// How much memory this process has, and how much more it may take.
#pragma once

#include <string>

#include "lungo/shape.hpp"

namespace lungo {

/// What it has written to, which leaves out its code and mapped files.
Index private_bytes();
/// With those too.
Index resident_bytes();

/// The least of what the machine and each cgroup around the process have free, counting caches
/// that would be given up. `root` stands for "/".
Index available_bytes(const std::string& root = "");

/// Hands what the heap has free back to the system.
void trim_heap();

}  // namespace lungo
