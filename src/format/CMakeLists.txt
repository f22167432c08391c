find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
lungo_find_library(zip zip.h)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     *.cpp darknet/*.cpp prototxt/*.cpp pytorch/*.cpp)
set(with_libraries hdf5_file.cpp hdf5_weights.cpp pytorch/archive.cpp)
list(REMOVE_ITEM sources ${with_libraries})
lungo_folder(format RUNTIME
  COLD ${sources}
  USES base proto
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
lungo_full_part(format SOURCES ${with_libraries} LIBRARIES HDF5::HDF5 found::zip)

# A module, so that only a download needs libcurl and OpenSSL.
if(NOT LUNGO_FUZZ)
  find_package(CURL REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  add_library(lungo_hub MODULE)
  lungo_sources(lungo_hub COLD hub/blob.cpp hub/download.cpp hub/http.cpp)
  target_link_libraries(lungo_hub PRIVATE lungo lungo_format_headers CURL::libcurl OpenSSL::Crypto)
endif()
