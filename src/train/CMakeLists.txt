find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp logs/*.cpp)
file(GLOB evaluators CONFIGURE_DEPENDS *_evaluator.cpp)
set(kernels statistics_copy.cpp step_guard.cpp updater.cpp)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${evaluators} ${kernels})
lungo_folder(train
  SOURCES ${evaluators}
  KERNELS ${kernels}
  COLD ${sources}
  USES base team format device data boxes graph solvers
  PUBLIC_LIBRARIES nlohmann_json::nlohmann_json)
