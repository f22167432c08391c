# lungo_folder(NAME [RUNTIME] [SOURCES ...] [KERNELS ...] [COLD ...]
#              [USES ...] [LIBRARIES ...] [PUBLIC_LIBRARIES ...])
#
# Makes the current folder a part of liblungo, or with RUNTIME of liblungo_runtime. Its headers are
# included as "NAME/header.hpp", through an include root that holds this folder alone, so a folder
# that is missing from USES cannot be included. lungo_sources explains the three kinds of source.
function(lungo_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg RUNTIME ""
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

  if(arg_RUNTIME)
    target_link_libraries(runtime PRIVATE lungo_${name})
  else()
    target_link_libraries(lungo PRIVATE lungo_${name})
  endif()
  set_property(GLOBAL APPEND PROPERTY LUNGO_FOLDER_HEADERS lungo_${name}_headers)
endfunction()

# lungo_full_part(NAME SOURCES ... [LIBRARIES ...])
#
# The files of a RUNTIME folder that go to liblungo instead, and their libraries with them. The
# runtime reaches them only through base/full_library.hpp.
function(lungo_full_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  lungo_batch(sources full 20 ${arg_SOURCES})
  add_library(lungo_${name}_full OBJECT ${sources})
  target_link_libraries(lungo_${name}_full PRIVATE lungo_${name}_headers ${arg_LIBRARIES})
  target_link_libraries(lungo PRIVATE lungo_${name}_full)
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
