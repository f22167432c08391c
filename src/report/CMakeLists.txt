file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(report
  SOURCES ${sources}
  USES base format graph train)
