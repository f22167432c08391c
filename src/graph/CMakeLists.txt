file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(graph COLD ${sources} USES layer)
