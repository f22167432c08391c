# ONNX's own CMake package names Protobuf's target, and does not look for it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(ONNX REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp onnx/*.cpp)
lungo_folder(export
  COLD ${sources}
  USES base boxes format device data graph predict
  LIBRARIES onnx_proto)
