find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(hwy REQUIRED)

lungo_find_library(lmdb lmdb.h)
lungo_find_library(leveldb leveldb/db.h)
lungo_find_library(yaml-cpp yaml-cpp/yaml.h)
lungo_find_library(stb stb/stb_image.h)
lungo_find_library(webp webp/decode.h)
lungo_find_library(webpdemux webp/demux.h)
lungo_find_library(opencv_core opencv2/core.hpp)
lungo_find_library(opencv_imgproc opencv2/imgproc.hpp)

set(with_libraries augment/affine.cpp augment/filters.cpp database_writer.cpp drawing.cpp
                   hdf5_dataset.cpp leveldb.cpp text_codes.cpp)
foreach(codec bmp decode exif jpeg png tiff webp)
  list(APPEND with_libraries codecs/${codec}.cpp)
endforeach()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources fonts/fonts.cpp ${with_libraries})
lungo_folder(data RUNTIME
  SOURCES ${sources}
  USES base boxes proto format device
  LIBRARIES Threads::Threads ZLIB::ZLIB nlohmann_json::nlohmann_json hwy::hwy)
target_include_directories(lungo_data SYSTEM PRIVATE ${lmdb_INCLUDE_DIR})  # For its constants.
lungo_full_part(data
  SOURCES ${with_libraries}
  LIBRARIES JPEG::JPEG PNG::PNG TIFF::TIFF found::lmdb found::leveldb found::yaml-cpp found::webp
            found::webpdemux found::stb found::opencv_core found::opencv_imgproc
            nlohmann_json::nlohmann_json)

find_package(Fontconfig REQUIRED)
find_package(Freetype REQUIRED)
lungo_find_library(raqm raqm.h)
add_library(lungo_fonts MODULE fonts/fonts.cpp)
target_link_libraries(lungo_fonts PRIVATE lungo lungo_data_headers Fontconfig::Fontconfig
                                          Freetype::Freetype found::raqm)
