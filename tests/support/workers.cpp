#include "support/workers.hpp"

#include <filesystem>

#include "support/stand_in.hpp"

namespace lungo::test {

// Open MPI frees little of what it allocates.
std::string mpirun() {
  return "env ASAN_OPTIONS=detect_leaks=0 mpirun --allow-run-as-root --oversubscribe --bind-to "
         "none "
         "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo "
         "--mca odls_base_sigkill_timeout 0 --mca mpi_yield_when_idle 1";
}

bool has_mpi() {
  return std::filesystem::exists(build_path("lib/liblungo_mpi.so")) &&
         run_shell("mpirun --version | grep 'Open MPI'").status == 0;
}

bool can_start_workers() {
  return stand_in_gpu() != nullptr || has_mpi();
}

Start start_of(int workers) {
  if (workers == 1) return {};
  if (stand_in_gpu() == nullptr)
    return {mpirun() + " -n " + std::to_string(workers), "--threads=1 "};
  std::string gpus = "0";
  for (int gpu = 1; gpu < workers; ++gpu) gpus += "," + std::to_string(gpu);
  return {"env STAND_IN_CARD=cards=4", "--threads=1 --gpu=" + gpus + " "};
}

Outcome try_training_with(int workers, const std::string& flags) {
  const Start start = start_of(workers);
  return run_shell(start.launcher + " '" + build_path("bin/lungo") + "' " +
                   on_test_device("train", "--solver=solver.prototxt --worker_timeout=120 " +
                                               start.flags + flags));
}

std::string train_with(int workers, const std::string& flags) {
  const Outcome outcome = try_training_with(workers, flags);
  if (outcome.status != 0) throw std::runtime_error("training failed:\n" + outcome.err);
  return outcome.err;
}

}  // namespace lungo::test
