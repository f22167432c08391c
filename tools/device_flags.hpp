// From the flags and a solver's `solver_mode` to an open device.
#pragma once

#include <string>
#include <vector>

#include "device/backend.hpp"
#include "lungo/params.hpp"

namespace lungo::tool {

/// `own`, followed by the flags that choose and set up a device.
std::vector<std::string> with_device_flags(std::vector<std::string> own);

DeviceOptions device_options();
/// Throws UsageError unless the flag is empty, or a size of 1 MiB or more.
std::optional<Index> memory_in_flag(const char* name);
std::optional<Index> memory_limit();
/// From `--gpu`. None stand for the CPU, or for the solver's choice.
std::vector<int> listed_gpus();

/// `--gpu` decides, or else the solver if there is one, or else it is the CPU.
std::unique_ptr<Backend> open_device(const DeviceOptions& options, const Params* solver = nullptr);

}  // namespace lungo::tool
