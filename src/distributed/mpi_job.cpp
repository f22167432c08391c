#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/library_folder.hpp"
#include "base/number.hpp"
#include "distributed/link.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

// What a launcher has told this process.
struct Launch {
  std::string sign;  // As in "PMI_SIZE=4".
  Index least_tasks;
  bool is_exact;
};

std::optional<Index> number_in_variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? parse_number<Index>(text) : std::nullopt;
}

std::optional<Launch> launch_by_size(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto size = number_in_variable(name))
      return Launch{fmt::format("{}={}", name, *size), *size, true};
  }
  return std::nullopt;
}

std::optional<Launch> launch_by_rank(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto rank = number_in_variable(name))
      return Launch{fmt::format("{}={}", name, *rank), *rank + 1, false};
  }
  return std::nullopt;
}

// The script of sbatch and the shell of salloc or `srun --pty` are task 0 and see SLURM_NTASKS too,
// but what they start runs once.
std::optional<Launch> launch_by_srun() {
  constexpr Index kFirstSpecialStep = 0xfffffff0;
  const std::optional<Index> step = number_in_variable("SLURM_STEP_ID");
  const bool is_first = number_in_variable("SLURM_PROCID").value_or(0) == 0;
  if (is_first && (step >= kFirstSpecialStep || std::getenv("SLURM_PTY_PORT") != nullptr))
    return std::nullopt;
  if (auto launch = launch_by_size({"SLURM_STEP_NUM_TASKS"})) return launch;
  if (is_first && !step) return std::nullopt;
  if (auto launch = launch_by_size({"SLURM_NTASKS"})) return launch;
  return is_first ? std::nullopt : launch_by_rank({"SLURM_PROCID"});
}

// mpirun comes first, since within an allocation it uses srun to start its own daemons.
std::optional<Launch> find_launch() {
  if (auto launch = launch_by_size({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"}))
    return launch;
  if (auto launch = launch_by_srun()) return launch;
  auto launch = launch_by_rank({"PMIX_RANK", "PMI_RANK", "PMI_ID", "OMPI_COMM_WORLD_RANK"});
  if (const auto local = launch_by_size({"MPI_LOCALNRANKS"}); launch && local)
    launch->least_tasks = std::max(launch->least_tasks, local->least_tasks);
  return launch;
}

// MPI finds the other tasks through PMI or PMIx, which a plain srun does not offer.
bool is_bare_srun(const Launch& launch) {
  return launch.sign.starts_with("SLURM") && !launch_by_rank({"PMIX_RANK", "PMI_RANK"});
}

std::unique_ptr<Link> open_mpi_module() {
  const std::string path = library_folder() + "/liblungo_mpi.so";
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    throw Error("an MPI launcher has started this Lungo, which was built without MPI",
                "install MPI's headers, as in `libopenmpi-dev`, and build again");
  }
  // MPI's own plugins look for its symbols among the global ones.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* open = library != nullptr ? dlsym(library, "lungo_open_mpi_link") : nullptr;
  if (open == nullptr) {
    throw Error(fmt::format("cannot load MPI: {}", dlerror()),
                "install the MPI that Lungo was built with, on every machine");
  }
  return std::unique_ptr<Link>(reinterpret_cast<Link* (*)()>(open)());
}

Error cannot_join(const Launch& launch, std::string help) {
  return Error(fmt::format("a launcher has started several tasks ({}), and Lungo's MPI cannot join "
                           "them",
                           launch.sign),
               std::move(help))
      .with_note("each would train alone, and write over the others' files");
}

}  // namespace

std::unique_ptr<Link> join_mpi_job() {
  const std::optional<Launch> launch = find_launch();
  if (!launch || (launch->is_exact && launch->least_tasks <= 1)) return nullptr;
  if (is_bare_srun(*launch))
    throw cannot_join(*launch, "use `srun --mpi=pmix` or `mpirun`, or start one task with `-n 1`");

  // Under another MPI's launcher, each process finds a world of its own.
  std::unique_ptr<Link> link = open_mpi_module();
  if (link->seat().workers >= launch->least_tasks) return link;
  link->finish();
  throw cannot_join(*launch,
                    "use the `mpirun` of the MPI that Lungo was built with, or build it with this "
                    "launcher's");
}

}  // namespace lungo
