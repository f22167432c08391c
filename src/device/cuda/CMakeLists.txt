file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lungo_cuda MODULE)
lungo_sources(lungo_cuda SOURCES ${sources})
target_link_libraries(lungo_cuda PRIVATE lungo lungo_device_headers lungo_cuda_runtime
                                         lungo_cuda_libraries)
