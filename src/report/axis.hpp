// The range and the ticks of one side of a chart.
#pragma once

#include <string>
#include <vector>

namespace lungo::report {

class Axis {
 public:
  enum class Kind { kLinear, kWhole, kLogarithmic };

  /// Covers both values, which are finite, and for a logarithmic axis above 0.
  Axis(double least, double most, Kind kind);

  /// From 0 at its start to 1 at its end.
  double share_at(double value) const;
  /// At round values.
  const std::vector<double>& ticks() const { return ticks_; }
  std::string label_of(double tick) const;

 private:
  double scaled(double value) const;

  Kind kind_;
  double start_;
  double end_;
  std::vector<double> ticks_;
};

}  // namespace lungo::report
