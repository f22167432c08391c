find_package(gflags REQUIRED)
find_package(nlohmann_json REQUIRED)

# The Python package has the command too, so that it can run Python layers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(lungo_command OBJECT)
lungo_sources(lungo_command COLD ${sources})
lungo_use_internals(lungo_command)
target_link_libraries(lungo_command PRIVATE gflags nlohmann_json::nlohmann_json)

add_executable(lungo_tool main.cpp)
set_target_properties(lungo_tool PROPERTIES OUTPUT_NAME lungo)
target_link_libraries(lungo_tool PRIVATE lungo_command)
add_dependencies(lungo_tool lungo_hub lungo_fonts ${optional_modules})

# Makes the dataset of the detection demo. It is not installed.
add_executable(lungo_scenes demo/scenes.cpp)
lungo_use_internals(lungo_scenes)
