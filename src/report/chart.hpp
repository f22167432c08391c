// Line charts, as SVG.
#pragma once

#include "report/html.hpp"

namespace lungo::report {

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;           ///< For the legend, which a lone series without a name does not get.
  std::vector<Point> points;  ///< From left to right.
};

struct Chart {
  static constexpr std::size_t kColours = 8;
  enum class Range {
    kFitted,
    kFromZero,
    kFittedOrLogarithmic,  ///< The latter for values that are above 0 and far apart.
    kUnitSquare,
  };

  std::string title;
  std::string note;
  std::string x_title;
  Range range = Range::kFitted;
  std::vector<Series> series;
  bool has_dots = true;  ///< If the points are few.
};

/// A value that is not finite breaks its line, and leaves a red mark. However many the points are,
/// the drawing stays small, and keeps their peaks.
Html draw(const Chart& chart);

struct NamedCurve {
  std::string name;
  std::vector<double> precisions;  ///< At even steps of recall from 0 to 1.
};
/// Each takes as many curves as there are colours.
Html precision_charts(const std::string& note, const std::vector<NamedCurve>& curves);

}  // namespace lungo::report
