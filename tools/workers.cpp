#include "workers.hpp"

#include <fmt/core.h>
#include <gflags/gflags.h>

#include <cstdlib>
#include <thread>

#include "base/log.hpp"
#include "device_flags.hpp"
#include "verb.hpp"

DEFINE_double(worker_timeout, 600,
              "Seconds without progress after which a job of several workers ends");

namespace lungo::tool {
namespace {

std::shared_ptr<ProcessGroup> form_process_group() {
  if (!(FLAGS_worker_timeout >= 1)) throw UsageError("`--worker_timeout` must be 1 second or more");
  const auto gpus = static_cast<int>(listed_gpus().size());
  std::unique_ptr<Link> link = join_mpi_job();
  if (!link && gpus > 1) link = fork_workers(gpus);
  if (!link) return std::make_shared<ProcessGroup>();
  leave_log_to_first_worker(link->seat().worker);
  return std::make_shared<ProcessGroup>(std::move(link), FLAGS_worker_timeout);
}

}  // namespace

void run_in_process_group(const std::function<void(const std::shared_ptr<ProcessGroup>&)>& work) {
  const std::shared_ptr<ProcessGroup> process_group = form_process_group();
  try {
    work(process_group);
  } catch (const Error& error) {
    if (process_group->leads()) throw;
    // If the first worker has the same fault, it reports that and ends the job meanwhile.
    std::this_thread::sleep_for(std::chrono::seconds(3));
    const std::string note =
        fmt::format("this happened in worker {}", process_group->seat().worker);
    fmt::print(stderr, "{}\n", error.with_note(note).what());
    std::_Exit(1);
  }
  process_group->finish();
}

}  // namespace lungo::tool
