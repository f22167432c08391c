// What carries messages between the workers of a job, each of which is a process.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lungo/shape.hpp"

namespace lungo {

struct Seat {
  int worker = 0;
  int workers = 1;
  int on_machine = 0;  ///< Its number among the workers of its machine...
  int neighbours = 1;  ///< ...and how many those are, with itself.
};

/// Every worker makes the same calls of `gather` and `sum` in the same order, one at a time. They
/// block for as long as it takes. Another thread may call `beat` meanwhile.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  virtual Seat seat() const = 0;
  /// Every worker's message, in their order.
  virtual std::vector<std::string> gather(const std::string& own) = 0;
  /// Replaces the values with their sums over the workers.
  virtual void sum(std::span<float> values) = 0;
  /// Tells the others how far this worker has come, and gives what each has told since the last
  /// call, if anything. It never blocks.
  virtual std::vector<std::optional<Index>> beat(Index progress) = 0;
  /// After the last message of a job that has gone well.
  virtual void finish() {}
};

/// Makes this process the supervisor of `workers` copies of itself, and returns only in those. It
/// hands signals on, and ends them all when one fails. No thread and no GPU may be in use yet.
std::unique_ptr<Link> fork_workers(int workers);

/// Null unless an MPI launcher or srun has started this process as one of several. Throws Error if
/// it cannot join the others.
std::unique_ptr<Link> join_mpi_job();

}  // namespace lungo
