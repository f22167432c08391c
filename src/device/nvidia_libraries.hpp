// Finds NVIDIA's libraries on a machine that has them only from pip, as PyTorch brings them.
#pragma once

#include <string>

namespace lungo {

/// Loads a library such as "libcudnn.so.9" for good, so that whatever needs that name later gets
/// it. It looks where the system's loader does, and then in the `nvidia/*/lib` folders of the
/// `python3` on PATH. Null if none has it.
void* load_nvidia_library(const std::string& name);

/// The file that a library of this name was loaded from, or "" if it has not been.
std::string file_of_loaded_library(const std::string& name);

}  // namespace lungo
