# Compiler and linker settings shared by every target.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(check_kernels ${PROJECT_SOURCE_DIR}/cmake/check_kernels.sh)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${check_kernels})
find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, and the folder left out of the key, every checkout shares one cache.
  set(launcher env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher} ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${launcher} ${check_kernels} ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold LUNGO_HAVE_MOLD)
if(LUNGO_HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# The two math flags let loops with comparisons and square roots be vectorised. They change no value.
set(LUNGO_HOST_FLAGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                     -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)  # It would take each file of a batch for a header.
  list(APPEND LUNGO_HOST_FLAGS -Wno-subobject-linkage)
endif()
if(LUNGO_WERROR)
  list(APPEND LUNGO_HOST_FLAGS -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${LUNGO_HOST_FLAGS}>")

if(LUNGO_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(LUNGO_SANITIZE OR LUNGO_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
