# What `cmake --install` lays out. Everything is found relative to liblungo.so, so the tree can move.

include(GNUInstallDirs)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

set(binaries runtime lungo lungo_hub lungo_fonts)
if(NOT SKBUILD)  # A wheel has a command of its own.
  list(APPEND binaries lungo_tool)
endif()
list(APPEND binaries ${optional_modules})
set(rpath $ORIGIN $ORIGIN/${lib_from_bin} $ORIGIN/../lib)
if(SKBUILD AND LUNGO_WITH_CUDA)  # Where pip puts NVIDIA's libraries, seen from lungo/lib.
  string(REGEX MATCH "^[0-9]+" cuda_major ${CMAKE_CUDA_COMPILER_VERSION})
  foreach(package cu${cuda_major} cudnn nccl)
    list(APPEND rpath $ORIGIN/../../nvidia/${package}/lib)
  endforeach()
endif()
# CMake would pad the build tree's path with empty entries, which mean the working directory.
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH "${rpath}"
                      INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS runtime lungo EXPORT lungoTargets)
list(REMOVE_ITEM binaries runtime lungo)
install(TARGETS ${binaries} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/lungo)
install(FILES tools/completion.bash RENAME lungo
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES LICENSE README.md CHANGELOG.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES models/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/models)  # The manual links to it.

# For plugins and programs: the headers, and what find_package(lungo) reads.
include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/lungo)
configure_file(cmake/lungoConfig.cmake.in lungoConfig.cmake @ONLY)
write_basic_package_version_file(lungoConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY include/lungo TYPE INCLUDE)
install(EXPORT lungoTargets NAMESPACE lungo:: DESTINATION ${package})
install(FILES ${PROJECT_BINARY_DIR}/lungoConfig.cmake ${PROJECT_BINARY_DIR}/lungoConfigVersion.cmake
        DESTINATION ${package})
install(PROGRAMS cmake/check_kernels.sh DESTINATION ${package})

# Only with `--component caffe`, since these would shadow a real Caffe's commands.
file(GLOB caffe_commands tools/caffe/*)
install(PROGRAMS ${caffe_commands} TYPE BIN COMPONENT caffe EXCLUDE_FROM_ALL)
