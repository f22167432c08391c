file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
lungo_folder(verify
  COLD ${cases} bf16_cases.cpp comparison.cpp draw.cpp gradient_check.cpp layer_case.cpp
          self_test.cpp short_training.cpp trial.cpp
  USES base format device data graph solvers train)
