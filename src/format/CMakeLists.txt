find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp darknet/*.cpp prototxt/*.cpp)

lungo_folder(format
  COLD ${sources}
  USES base proto
  LIBRARIES HDF5::HDF5 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
