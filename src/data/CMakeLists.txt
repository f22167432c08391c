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

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/fonts/fonts.cpp)
lungo_folder(data
  SOURCES ${sources}
  USES base boxes proto format device
  LIBRARIES Threads::Threads ZLIB::ZLIB JPEG::JPEG PNG::PNG TIFF::TIFF found::lmdb found::leveldb
            found::yaml-cpp nlohmann_json::nlohmann_json found::webp
            found::webpdemux found::stb found::opencv_core found::opencv_imgproc
            hwy::hwy)

find_package(Fontconfig REQUIRED)
find_package(Freetype REQUIRED)
lungo_find_library(raqm raqm.h)
add_library(lungo_fonts MODULE fonts/fonts.cpp)
target_link_libraries(lungo_fonts PRIVATE lungo lungo_data_headers Fontconfig::Fontconfig
                                          Freetype::Freetype found::raqm)
