# lungo_folder(NAME [SOURCES ...] [KERNELS ...] [COLD ...]
#              [USES ...] [LIBRARIES ...] [PUBLIC_LIBRARIES ...])
#
# Makes the current folder a part of liblungo. Its headers are included as "NAME/header.hpp",
# through an include root that holds this folder alone, so a folder that is missing from USES
# cannot be included. lungo_sources explains the three kinds of source.
function(lungo_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ""
                        "SOURCES;KERNELS;COLD;USES;LIBRARIES;PUBLIC_LIBRARIES")

  set(root ${PROJECT_BINARY_DIR}/roots/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)

  list(TRANSFORM arg_USES PREPEND lungo_)
  list(TRANSFORM arg_USES APPEND _headers)
  add_library(lungo_${name}_headers INTERFACE)
  target_include_directories(lungo_${name}_headers INTERFACE ${root} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(lungo_${name}_headers INTERFACE ${arg_USES} ${arg_PUBLIC_LIBRARIES})

  add_library(lungo_${name} OBJECT)
  lungo_sources(lungo_${name} SOURCES ${arg_SOURCES} KERNELS ${arg_KERNELS} COLD ${arg_COLD})
  target_link_libraries(lungo_${name} PUBLIC lungo_${name}_headers PRIVATE ${arg_LIBRARIES})

  target_link_libraries(lungo PRIVATE lungo_${name})
  set_property(GLOBAL APPEND PROPERTY LUNGO_FOLDER_HEADERS lungo_${name}_headers)
endfunction()

# Links TARGET to liblungo and lets it include every folder's headers.
function(lungo_use_internals target)
  get_property(headers GLOBAL PROPERTY LUNGO_FOLDER_HEADERS)
  target_link_libraries(${target} PRIVATE lungo ${headers})
endfunction()

# An imported target for a library that has no CMake package. Debian's OpenCV has one only with
# libopencv-dev, which brings every module.
function(lungo_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES opencv4 opencv5 REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(found::${name} UNKNOWN IMPORTED)
  set_target_properties(found::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()
