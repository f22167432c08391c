file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(report
  COLD ${sources}
  USES base format data datasets graph eval train)
