# What `./run card` packs beside the tool.
add_custom_target(lungo_card DEPENDS lungo_tool lungo_scenes)

find_path(CUPTI_INCLUDE_DIR cupti.h ${in_toolkit} extras/CUPTI/include)
find_library(CUPTI_LIBRARY cupti ${in_toolkit} extras/CUPTI/lib64)
if(CUPTI_INCLUDE_DIR AND CUPTI_LIBRARY)
  add_library(lungo_tracer MODULE tracer.cpp)
  target_include_directories(lungo_tracer SYSTEM PRIVATE ${CUPTI_INCLUDE_DIR}
                                                         ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_link_libraries(lungo_tracer PRIVATE ${CUPTI_LIBRARY})
  add_dependencies(lungo_card lungo_tracer)
endif()
