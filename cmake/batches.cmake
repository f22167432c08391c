# Most of a small file's compile time goes on the headers that it shares with its neighbours, so
# neighbours are compiled together. CMake's own unity builds cannot do that for nvcc before 3.31.

set(LUNGO_BATCH_SIZE "" CACHE STRING "The most files compiled together; 1 compiles each alone")

# lungo_sources(TARGET [SOURCES ...] [KERNELS ...] [COLD ...])
#
# KERNELS call parallel_for: nvcc compiles them when the build has CUDA. Their batches are small, so
# that editing a layer stays quick. COLD files only parse, check, report
# or call the code that computes, and get -O1.
function(lungo_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KERNELS;COLD")
  lungo_batch(sources host 20 ${arg_SOURCES})
  lungo_batch(kernels kernels 6 ${arg_KERNELS})
  lungo_batch(cold cold 20 ${arg_COLD})
  target_sources(${target} PRIVATE ${sources} ${kernels} ${cold})
  set_property(SOURCE ${cold} APPEND PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
  if(LUNGO_WITH_CUDA)
    set_property(SOURCE ${kernels} PROPERTY LANGUAGE CUDA)
  endif()
endfunction()

# Sets RESULT to sources that include the files, at most SIZE each. A batch never spans directories,
# so a file's private names need only differ from those of its own directory.
function(lungo_batch result kind size)
  if(LUNGO_BATCH_SIZE)
    set(size ${LUNGO_BATCH_SIZE})
  endif()
  set(directories "")
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    cmake_path(GET file PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${directory} directory)
    list(APPEND directories ${directory})
    list(APPEND files_in_${directory} ${file})
  endforeach()
  list(REMOVE_DUPLICATES directories)

  set(batches "")
  foreach(directory IN LISTS directories)
    list(LENGTH files_in_${directory} count)
    math(EXPR parts "(${count} + ${size} - 1) / ${size}")
    foreach(part RANGE 1 ${parts})
      math(EXPR first "(${part} - 1) * ${count} / ${parts}")
      math(EXPR length "${part} * ${count} / ${parts} - ${first}")
      list(SUBLIST files_in_${directory} ${first} ${length} files)
      lungo_write_batch(batch ${directory}_${kind}_${part} ${files})
      list(APPEND batches ${batch})
    endforeach()
  endforeach()
  set(${result} ${batches} PARENT_SCOPE)
endfunction()

# Its paths are relative, so that ccache serves every checkout.
function(lungo_write_batch result name)
  if(ARGC EQUAL 3)
    set(${result} ${ARGN} PARENT_SCOPE)
    return()
  endif()
  file(REAL_PATH ${PROJECT_BINARY_DIR} build)
  set(includes "")
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH file ${build}/batches ${file})
    string(APPEND includes "#include \"${file}\"\n")
  endforeach()
  set(batch ${PROJECT_BINARY_DIR}/batches/${name}.cpp)
  file(CONFIGURE OUTPUT ${batch} CONTENT "@includes@" @ONLY)
  set(${result} ${batch} PARENT_SCOPE)
endfunction()
