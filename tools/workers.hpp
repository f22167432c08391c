// From `--gpu` and an MPI launcher to a team of workers, and to each one's card.
#pragma once

#include <functional>

#include "distributed/process_group.hpp"

namespace lungo::tool {

/// Runs `work` in every worker: those of an MPI job, or one for each of several cards, or else
/// this process alone. No thread and no card may be in use yet. An Error ends any worker but the
/// first here. Its device should outlive `work`, or the others would fail first, of losing it.
void run_in_team(const std::function<void(const std::shared_ptr<Team>&)>& work);

}  // namespace lungo::tool
