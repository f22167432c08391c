# Field numbers up to 7000 are Caffe's and its forks'. Lungo's own start at 7001.

# Current Protobuf needs its own CMake package, which brings Abseil. Debian 12's has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

file(GLOB all_protos CONFIGURE_DEPENDS *.proto)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/proto)

# Only the binary formats get classes, which are slow to compile.
foreach(name blob datum stored tensorboard)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
    DEPENDS ${all_protos})
  list(APPEND sources ${generated}/proto/${name}.pb.cc)
endforeach()

# Nets and solvers are checked by reflection. The library embeds these files as one text, which it
# completes with the messages that the layers' own files define.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${all_protos})
list(FILTER all_protos EXCLUDE REGEX "/tensorboard\\.proto$")
foreach(proto IN LISTS all_protos)
  file(READ ${proto} text)
  string(REGEX REPLACE "\n(syntax|package|import) [^\n]*" "" text "${text}")
  string(APPEND messages "R\"messages(${text})messages\"\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/proto/messages.inc CONTENT "@messages@" @ONLY)

lungo_folder(proto RUNTIME PUBLIC_LIBRARIES protobuf::libprotobuf)
target_sources(lungo_proto PRIVATE ${sources})  # Their private names clash, so they form no batch.
target_include_directories(lungo_proto_headers SYSTEM INTERFACE ${generated})
target_compile_options(lungo_proto PRIVATE -w)
add_dependencies(lungo_proto_headers lungo_proto_sources)
add_custom_target(lungo_proto_sources DEPENDS ${sources})
add_dependencies(lungo_proto lungo_proto_sources)
