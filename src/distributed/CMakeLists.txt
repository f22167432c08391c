find_package(Threads REQUIRED)

lungo_folder(distributed RUNTIME
  SOURCES local_link.cpp mpi_job.cpp process_group.cpp watchdog.cpp
  USES base
  LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})

# A module, so that only a run under mpirun loads MPI.
if(LUNGO_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(MPI_C_FOUND)
  add_library(lungo_mpi MODULE mpi/mpi_link.cpp)
  target_compile_definitions(lungo_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(lungo_mpi PRIVATE lungo lungo_distributed_headers MPI::MPI_C)
endif()
