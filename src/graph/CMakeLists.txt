file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(graph RUNTIME COLD ${sources} USES layer)
