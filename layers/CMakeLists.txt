find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS data/*.cpp */host/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS */*.cpp)
list(REMOVE_ITEM kernels ${sources})
lungo_folder(layers RUNTIME
  SOURCES ${sources}
  KERNELS ${kernels}
  USES base format device data boxes graph
  LIBRARIES nlohmann_json::nlohmann_json)
