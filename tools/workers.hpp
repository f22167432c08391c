// From `--gpu` and an MPI launcher to a process group of workers, and to each one's GPU.
#pragma once

#include <functional>

#include "distributed/process_group.hpp"

namespace lungo::tool {

/// Runs `work` in every worker: those of an MPI job, or one for each of several GPUs, or else
/// this process alone. No thread and no GPU may be in use yet. An Error ends any worker but the
/// first here. Its device should outlive `work`, or the others would fail first, of losing it.
void run_in_process_group(const std::function<void(const std::shared_ptr<ProcessGroup>&)>& work);

}  // namespace lungo::tool
