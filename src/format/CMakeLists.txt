find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
lungo_find_library(zip zip.h)

file(GLOB sources CONFIGURE_DEPENDS *.cpp darknet/*.cpp prototxt/*.cpp pytorch/*.cpp)

lungo_folder(format
  COLD ${sources}
  USES base proto
  LIBRARIES HDF5::HDF5 nlohmann_json::nlohmann_json found::zip ${CMAKE_DL_LIBS})

# A module, so that only a download needs libcurl and OpenSSL.
if(NOT LUNGO_FUZZ)
  find_package(CURL REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  add_library(lungo_hub MODULE)
  lungo_sources(lungo_hub COLD hub/blob.cpp hub/download.cpp hub/http.cpp)
  target_link_libraries(lungo_hub PRIVATE lungo lungo_format_headers CURL::libcurl OpenSSL::Crypto)
endif()
