# Loaded with LD_PRELOAD, it takes the place of the CUDA runtime, cuBLAS and NCCL, and of the parts
# of cuDNN that need a driver. The binaries under test are the product's own.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT NCCL_INCLUDE_DIR)
  list(FILTER sources EXCLUDE REGEX nccl.cpp)
endif()
lungo_find_library(zstd zstd.h)
add_library(stand_in_card SHARED)
lungo_sources(stand_in_card SOURCES ${sources})
target_include_directories(stand_in_card PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_include_directories(stand_in_card SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
                                                        ${CUDNN_INCLUDE_DIR}
                           $<$<BOOL:${NCCL_INCLUDE_DIR}>:${NCCL_INCLUDE_DIR}>)
target_link_libraries(stand_in_card PRIVATE nlohmann_json::nlohmann_json found::zstd ${CMAKE_DL_LIBS})
# PTX says where a product and a sum are one operation, and interpreting those is most of the work.
target_compile_options(stand_in_card PRIVATE -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(stand_in_card PRIVATE -mavx2 -mfma)
endif()
