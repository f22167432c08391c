file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(scaffold
  COLD ${sources}
  USES base boxes format device data datasets graph solvers train predict)
