find_package(GTest)
if(NOT GTest_FOUND)
  message(STATUS "No GoogleTest: the tests are not built")
  return()
endif()
find_package(nlohmann_json REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

# One program, because linking is slow. `lungo_tests --gtest_filter=...` picks from it.
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp)
add_executable(lungo_tests)
lungo_sources(lungo_tests SOURCES ${sources})
lungo_use_internals(lungo_tests)
target_link_libraries(lungo_tests PRIVATE GTest::gtest_main nlohmann_json::nlohmann_json
                                          ${leveldb_LIBRARY} JPEG::JPEG PNG::PNG)
target_include_directories(lungo_tests PRIVATE .)
target_compile_options(lungo_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
add_dependencies(lungo_tests lungo_tool lungo_scenes)

# The sources hold no path, so that ccache serves every checkout. The program finds them here.
file(CREATE_LINK ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/source SYMBOLIC)

if(LUNGO_WITH_CUDA)
  add_subdirectory(stand_in)
  add_library(planted_plugin MODULE)
  lungo_sources(planted_plugin KERNELS plugins/planted_plugin.cpp)
  target_link_libraries(planted_plugin PRIVATE lungo lungo_cuda_runtime)
  add_dependencies(lungo_tests stand_in_card planted_plugin)
  add_test(NAME lungo_tests COMMAND lungo_tests --gtest_filter=-Gpu*)
  # Interpreting these takes minutes, and they reach no kernel that smaller tests do not.
  string(JOIN : too_large GradientCheck.FindsAWrongGradient* Verbs.EachZooClassifier*
         Zoo/*/yolov3 Zoo/*/*vgg16 Zoo/*/*r50_fpn Zoo/*/*inception Zoo/*/*resnet18)
  # The slowest of the suites that put nothing on a GPU.
  string(JOIN : host_only AfterTraining.* Analysis.* Annotations.* Convert.* Convolvers.* Copies.*
         DataYaml.* */EveryFormat.* Growing.* Limits.* PublishedDatasets.*
         PublishedNets.* SplitDataset.*)
  add_test(NAME lungo_tests_on_stand_in
           COMMAND lungo_tests --gtest_filter=-${too_large}:${host_only})
  set_tests_properties(lungo_tests_on_stand_in PROPERTIES
    ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:stand_in_card>;LUNGO_REQUIRE_STAND_IN=1")
else()
  add_library(planted_plugin OBJECT plugins/planted_plugin.cpp)  # For clang-tidy.
  target_link_libraries(planted_plugin PRIVATE lungo)
  add_test(NAME lungo_tests COMMAND lungo_tests)
endif()

# oneDNN has other kernels for older CPUs, and Lungo's own follow its choice.
foreach(isa SSE41 AVX2)
  add_test(NAME lungo_tests_${isa} COMMAND lungo_tests --gtest_filter=Optimization.*)
  set_tests_properties(lungo_tests_${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()

add_executable(dump_layer_cases peers/dump_layer_cases.cpp)
lungo_use_internals(dump_layer_cases)

# Debian's `darknet` has the library, which frees nothing.
find_library(DARKNET_LIBRARY darknet PATH_SUFFIXES darknet)
if(DARKNET_LIBRARY)
  get_filename_component(darknet_folder ${DARKNET_LIBRARY} DIRECTORY)
  add_executable(compare_with_darknet peers/compare_with_darknet.cpp)
  lungo_use_internals(compare_with_darknet)
  target_include_directories(compare_with_darknet SYSTEM PRIVATE ${darknet_folder}/include)
  target_link_libraries(compare_with_darknet PRIVATE ${DARKNET_LIBRARY})
  target_compile_options(compare_with_darknet PRIVATE -O0)
  add_test(NAME compare_with_darknet COMMAND compare_with_darknet)
  set_tests_properties(compare_with_darknet PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
endif()

foreach(plugin faulty_plugin softsign_plugin)
  add_library(${plugin} MODULE plugins/${plugin}.cpp)
  target_link_libraries(${plugin} PRIVATE lungo)
  add_dependencies(lungo_tests ${plugin})
endforeach()

# Built here only so that the compiler's warnings and clang-tidy reach the examples.
file(GLOB example_sources ${PROJECT_SOURCE_DIR}/examples/*/*.cpp)
add_library(example_plugin OBJECT ${example_sources})
target_link_libraries(example_plugin PRIVATE lungo)

set(example_flags "")
if(LUNGO_SANITIZE)
  set(example_flags -fsanitize=address,undefined)
endif()
add_test(NAME build_example_plugin
         COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
                 -DGENERATOR=${CMAKE_GENERATOR} -DFLAGS=${example_flags}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/plugins/build_example.cmake)
set_tests_properties(build_example_plugin PROPERTIES FIXTURES_SETUP example)
foreach(test lungo_tests lungo_tests_on_stand_in)
  if(TEST ${test})
    set_property(TEST ${test} PROPERTY FIXTURES_REQUIRED example)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT LUNGO_REQUIRE_EXAMPLE=1)
  endif()
endforeach()

# The source that the first release's plugins were written like must still build.
add_library(released_plugin MODULE released/0.1/plugin.cpp)
target_link_libraries(released_plugin PRIVATE lungo)
add_dependencies(lungo_tests released_plugin)
