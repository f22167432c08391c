// Training with several workers: on stand-in GPUs if that is loaded, and otherwise under mpirun.
#pragma once

#include "support/training.hpp"

namespace lungo::test {

struct Start {
  std::string launcher;  ///< What stands before the tool in the command.
  std::string flags;
};
Start start_of(int workers);
/// mpirun with its options, which keep it on this machine.
std::string mpirun();
bool has_mpi();
bool can_start_workers();

/// As try_training and train.
Outcome try_training_with(int workers, const std::string& flags = "");
std::string train_with(int workers, const std::string& flags = "");

}  // namespace lungo::test

#define LUNGO_NEEDS_WORKERS()                                                      \
  if (!::lungo::test::can_start_workers()) {                                       \
    ASSERT_EQ(std::getenv("LUNGO_REQUIRE_MPI"), nullptr) << "Open MPI is missing"; \
    GTEST_SKIP() << "this test needs Open MPI or the stand-in GPU";                \
  }                                                                                \
  static_assert(true)
