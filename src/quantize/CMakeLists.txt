lungo_folder(quantize
  SOURCES correlations.cpp histogram.cpp rounding.cpp
  COLD candidate.cpp quantizer.cpp sensitivity.cpp trial.cpp
  USES eval export)
