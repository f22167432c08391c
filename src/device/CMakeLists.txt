find_package(OpenMP REQUIRED COMPONENTS CXX)

# Debian's CMake package for oneDNN demands OpenCL's headers, which the CPU engine does not need.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

# The OpenMP build shares our threads. Debian keeps each build in a folder of its own.
find_library(OPENBLAS_LIBRARY openblas REQUIRED
             HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp)
find_path(OPENBLAS_INCLUDE_DIR cblas.h REQUIRED PATH_SUFFIXES openblas
          HINTS /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp)

find_package(hwy REQUIRED)

file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
list(FILTER cpu_sources EXCLUDE REGEX "/openblas\\.cpp$")
lungo_folder(device RUNTIME
  SOURCES ${cpu_sources} backend.cpp converting_convolver.cpp gpu.cpp host_access.cpp
          imagined_gpu.cpp int8.cpp nvidia_libraries.cpp
  KERNELS elementwise.cpp epilogue.cpp filler.cpp im2col_convolution.cpp normalization.cpp
          pixels.cpp pooling.cpp
  USES base distributed
  LIBRARIES OpenMP::OpenMP_CXX hwy::hwy ${DNNL_LIBRARY})
target_include_directories(lungo_device SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
lungo_full_part(device SOURCES cpu/openblas.cpp LIBRARIES ${OPENBLAS_LIBRARY})
target_include_directories(lungo_device_full SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})

# Under the sanitizers, the vector kernels keep only the checks of their loads and stores. With the
# rest, their sums would leave the registers, and every test that trains would take minutes.
if(LUNGO_SANITIZE)
  set_source_files_properties(cpu/vector/kernels.cpp PROPERTIES COMPILE_OPTIONS
    "-O3;-fno-sanitize=undefined;$<$<CXX_COMPILER_ID:GNU>:--param=asan-stack=0>")
endif()

if(LUNGO_WITH_CUDA)
  target_compile_definitions(lungo_device PRIVATE LUNGO_WITH_CUDA)
  target_link_libraries(lungo_device PRIVATE lungo_cuda_runtime)
  add_subdirectory(cuda)
endif()
