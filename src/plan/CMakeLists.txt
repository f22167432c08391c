file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(plan RUNTIME SOURCES ${sources} USES graph)
