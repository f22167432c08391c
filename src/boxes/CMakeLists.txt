file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(boxes RUNTIME SOURCES ${sources} USES base)
