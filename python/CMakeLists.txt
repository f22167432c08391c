# pip builds this folder, through pyproject.toml. The wheel holds the library in lungo/lib.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/command\\.cpp$")
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
lungo_use_internals(_core)

# Apart, so that a script's process never has the command's flags.
nanobind_add_module(_command NB_SUPPRESS_WARNINGS src/command.cpp)
target_include_directories(_command PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(_command PRIVATE lungo_command)

target_compile_options(nanobind-static PRIVATE -w)
add_custom_target(lungo_python DEPENDS _core _command ${optional_modules})

set_target_properties(_core _command PROPERTIES INSTALL_RPATH $ORIGIN/lib
                                                INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _core _command LIBRARY DESTINATION .)
