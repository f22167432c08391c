# Turns CUDA on when nvcc is present, and sets LUNGO_WITH_CUDA accordingly.

set(LUNGO_WITH_CUDA OFF)
if(NOT LUNGO_CUDA OR LUNGO_SANITIZE)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc: building for the CPU alone")
  return()
endif()

# Sets RESULT to the architectures of this machine's GPUs that nvcc knows.
function(lungo_local_architectures result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE present ERROR_QUIET)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${present}")
  list(TRANSFORM present REPLACE "\\." "")
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(JOIN known "|" known)
  list(FILTER present INCLUDE REGEX "^(${known})$")
  list(REMOVE_DUPLICATES present)
  set(${result} ${present} PARENT_SCOPE)
endfunction()

# Code for X.0 runs on every X.y. A bare number adds PTX, which the driver compiles for later GPUs.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
    set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS} CACHE STRING "GPU architectures")
  elseif(LUNGO_ALL_GPUS)
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 100-real 120-real)
  else()
    lungo_local_architectures(CMAKE_CUDA_ARCHITECTURES)
    if(NOT CMAKE_CUDA_ARCHITECTURES)
      set(CMAKE_CUDA_ARCHITECTURES 75)
    endif()
  endif()
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # Targets link lungo_cuda_runtime instead.
enable_language(CUDA)
set(LUNGO_WITH_CUDA ON)

# Debian 12's CMake does not know that nvcc has C++20.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

set(CMAKE_INCLUDE_SYSTEM_FLAG_CUDA "-isystem ")  # With `=`, ccache would keep the path absolute.

# The toolkit as conda and pip lay it out is not one that FindCUDAToolkit knows.
get_filename_component(toolkit ${CMAKE_CUDA_COMPILER} REALPATH)
get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
set(in_toolkit HINTS ${toolkit} ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} $ENV{CUDNN_ROOT}
               PATH_SUFFIXES lib64 lib include)
find_library(CUDART_LIBRARY cudart REQUIRED ${in_toolkit})
find_library(CUBLAS_LIBRARY cublas ${in_toolkit})
find_library(CUDNN_LIBRARY cudnn ${in_toolkit})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h ${in_toolkit})
find_path(NCCL_INCLUDE_DIR nccl.h ${in_toolkit})
if(NOT CUBLAS_LIBRARY OR NOT CUDNN_LIBRARY OR NOT CUDNN_INCLUDE_DIR)
  message(WARNING "nvcc is here, but cuDNN 9 or cuBLAS is not: building for the CPU alone. "
                  "Install them, or set CUDNN_ROOT.")
  set(LUNGO_WITH_CUDA OFF)
  return()
endif()

add_library(lungo_cuda_runtime INTERFACE)
target_include_directories(lungo_cuda_runtime SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(lungo_cuda_runtime INTERFACE ${CUDART_LIBRARY})
add_library(lungo_cuda_libraries INTERFACE)
target_include_directories(lungo_cuda_libraries SYSTEM INTERFACE ${CUDNN_INCLUDE_DIR})
target_link_libraries(lungo_cuda_libraries INTERFACE ${CUDNN_LIBRARY} ${CUBLAS_LIBRARY})
if(NCCL_INCLUDE_DIR)  # The library is loaded when several GPUs are used.
  target_include_directories(lungo_cuda_libraries SYSTEM INTERFACE ${NCCL_INCLUDE_DIR})
  target_compile_definitions(lungo_cuda_libraries INTERFACE LUNGO_WITH_NCCL)
endif()

# A kernel that calls a host-only function earns a mere warning, and is then emitted empty.
# Through a constexpr function it earns none, which check_kernels.sh is for.
# fmt 9 needs both definitions to parse under nvcc. The build without CUDA checks its format strings.
list(JOIN LUNGO_HOST_FLAGS "," host_flags)
set(LUNGO_KERNEL_FLAGS --Werror=all-warnings --expt-relaxed-constexpr)
set(cuda_flags ${LUNGO_KERNEL_FLAGS} -Xcompiler=${host_flags}
               -Xfatbin=-compress-all -DFMT_CONSTEVAL= -DFMT_USE_CONSTEXPR=1)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
