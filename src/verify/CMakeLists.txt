file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lungo_folder(verify COLD ${sources} USES base format device data graph solvers train)
