file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/labels.cpp$")
lungo_folder(runtime RUNTIME SOURCES ${sources} KERNELS labels.cpp USES boxes plan)
