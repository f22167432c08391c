file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/loss_sums.cpp$")
lungo_folder(layer RUNTIME COLD ${sources} KERNELS loss_sums.cpp USES base boxes format device data)
