// From a trained net to one in int8 that scores nearly as well.
#pragma once

#include "eval/scoring.hpp"
#include "quantize/candidate.hpp"

namespace lungo::quantize {

struct Options {
  std::string database;  ///< To calibrate on. If it is empty, the net's own data serves.
  Index samples = 0;
  double max_drop = 0;  ///< Of any accuracy or AP, on those samples.
  ScoringOptions scoring;
};

struct Quantized {
  Candidate model;
  Index layers = 0;                     ///< That are rounded...
  Index layers_in_int8 = 0;             ///< ...and of those, that compute in it too.
  std::vector<std::string> kept_float;  ///< The most sensitive first.
  bool is_judged = false;               ///< The net has a score to watch.
};

/// Throws Error if no layer can be quantised, or none within `max_drop`.
Quantized quantized(const deploy::Request& request, const Options& options, Backend& cpu);

}  // namespace lungo::quantize
