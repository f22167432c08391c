foreach(reader checkpoint prototxt weights)
  add_executable(fuzz_${reader} ${reader}.cpp layer_options.cpp)
  target_compile_definitions(fuzz_${reader} PRIVATE LUNGO_LAYERS="${PROJECT_SOURCE_DIR}/layers")
  target_link_libraries(fuzz_${reader} PRIVATE lungo_format lungo_format_full lungo_base
                                               lungo_base_full lungo_proto)
  target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer -rdynamic)  # For LUNGO_FULL.
endforeach()
target_sources(fuzz_checkpoint PRIVATE ../support/pickles.cpp)
target_include_directories(fuzz_checkpoint PRIVATE ..)
