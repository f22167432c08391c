file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(plan SOURCES ${sources} USES graph)
