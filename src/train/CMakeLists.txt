find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp logs/*.cpp)
set(kernels statistics_copy.cpp step_guard.cpp updater.cpp)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${kernels})
lungo_folder(train
  COLD ${sources}
  KERNELS ${kernels}
  USES base team format device data boxes graph solvers
  PUBLIC_LIBRARIES nlohmann_json::nlohmann_json)
