#include "report/chart.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <span>

#include "report/axis.hpp"

namespace lungo::report {
namespace {

constexpr double kWidth = 540;
constexpr double kHeight = 280;
constexpr double kLeft = 62;
constexpr double kRight = kWidth - 22;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 42;
constexpr std::size_t kMostDots = 60;

// Nets compute in floats, and so no range between such values overflows a double.
bool is_drawable(const Point& point) {
  return std::abs(point.y) <= std::numeric_limits<float>::max();
}

struct Extent {
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  void include(double value) { *this = {std::min(least, value), std::max(most, value)}; }
};

class Plot {
 public:
  static Plot fitted_to(const Chart& chart) {
    using enum Axis::Kind;
    if (chart.range == Chart::Range::kUnitSquare) return {{0, 1, kLinear}, {0, 1, kLinear}};
    Extent x;
    Extent y;
    for (const Series& series : chart.series) {
      for (const Point& point : series.points) {
        x.include(point.x);
        if (is_drawable(point)) y.include(point.y);
      }
    }
    x.include(0);
    if (chart.range == Chart::Range::kFromZero || y.least > y.most) y.include(0);
    const bool is_wide = chart.range == Chart::Range::kFittedOrLogarithmic &&
                         y.least >= std::numeric_limits<float>::min() && y.most > 30 * y.least;
    return {{x.least, x.most, kWhole}, {y.least, y.most, is_wide ? kLogarithmic : kLinear}};
  }

  Html grid(const std::string& x_title) const {
    Html grid;
    for (const double tick : y_.ticks()) {
      grid += Html(
          "<path class='grid' d='M{0} {2:.1f}H{1}'/><text x='{3}' y='{4:.1f}' "
          "text-anchor='end'>{5}</text>",
          kLeft, kRight, y_of(tick), kLeft - 8, y_of(tick) + 4, y_.label_of(tick));
    }
    for (const double tick : x_.ticks()) {
      grid += Html("<path class='grid' d='M{0:.1f} {1}V{2}'/><text x='{0:.1f}' y='{3}'>{4}</text>",
                   x_of(tick), kTop, kBottom, kBottom + 17, x_.label_of(tick));
    }
    grid += Html("<text x='{}' y='{}'>{}</text>", (kLeft + kRight) / 2, kHeight - 6, x_title);
    return grid;
  }

  Html line(std::span<const Point> points, bool has_dots) const {
    Html path;
    Html marks;
    std::set<long> faulty_columns;
    bool continues = false;
    for (const Point& point : thinned(points)) {
      if (!is_drawable(point)) {
        continues = false;
        if (!faulty_columns.insert(std::lround(x_of(point.x))).second) continue;
        marks += Html("<path class='fault' d='M{:.1f} {}v12'><title>{}: not finite</title></path>",
                      x_of(point.x), kTop, point.x);
        continue;
      }
      // A line of no length still shows its round ends, so that a lone point is seen.
      path += Html("{}{:.1f} {:.1f}{}", continues ? "L" : "M", x_of(point.x), y_of(point.y),
                   continues ? "" : "h0");
      continues = true;
      if (!has_dots) continue;
      marks += Html("<circle cx='{:.1f}' cy='{:.1f}' r='3'><title>{}: {}</title></circle>",
                    x_of(point.x), y_of(point.y), point.x, short_number(point.y));
    }
    return Html("<path class='line' d='{}'/>{}", path, marks);
  }

 private:
  Plot(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  double x_of(double x) const { return kLeft + x_.share_at(x) * (kRight - kLeft); }
  double y_of(double y) const { return kBottom - y_.share_at(y) * (kBottom - kTop); }

  // Of the points in a column of pixels: the lowest, the highest, and one that is not finite.
  std::vector<Point> thinned(std::span<const Point> points) const {
    std::vector<Point> kept;
    for (std::size_t first = 0, end = 0; first < points.size(); first = end) {
      std::optional<std::size_t> low;
      std::optional<std::size_t> high;
      std::optional<std::size_t> fault;
      const long column = std::lround(x_of(points[first].x));
      for (; end < points.size() && std::lround(x_of(points[end].x)) == column; ++end) {
        if (!is_drawable(points[end])) {
          fault = end;
          continue;
        }
        if (!low || points[end].y < points[*low].y) low = end;
        if (!high || points[end].y > points[*high].y) high = end;
      }
      for (const std::optional<std::size_t>& at : std::set{low, high, fault}) {
        if (at) kept.push_back(points[*at]);
      }
    }
    return kept;
  }

  Axis x_;
  Axis y_;
};

}  // namespace

Html draw(const Chart& chart) {
  const Plot plot = Plot::fitted_to(chart);
  Html lines;
  Html legend;
  for (std::size_t i = 0; i < chart.series.size(); ++i) {
    const Series& series = chart.series[i];
    lines += Html("<g class='colour{}'>{}</g>", i % Chart::kColours,
                  plot.line(series.points, chart.has_dots && series.points.size() <= kMostDots));
    if (series.name.empty()) continue;
    legend += Html("<span><i class='colour{}'></i>{}</span>", i % Chart::kColours, series.name);
  }
  return Html(
      "<figure class='card'><figcaption><b>{0}</b> <span class='note'>{1}</span></figcaption>"
      "<svg viewBox='0 0 {2} {3}' role='img' aria-label='{0}'>{4}{5}</svg>"
      "<div class='legend'>{6}</div></figure>\n",
      chart.title, chart.note, kWidth, kHeight, plot.grid(chart.x_title), lines, legend);
}

Html precision_charts(const std::string& note, const std::vector<NamedCurve>& curves) {
  std::vector<Chart> charts;
  for (const NamedCurve& curve : curves) {
    if (charts.empty() || charts.back().series.size() == Chart::kColours)
      charts.push_back({"Precision over recall", note, "recall", Chart::Range::kUnitSquare});
    Series& series = charts.back().series.emplace_back(Series{curve.name});
    const auto steps = static_cast<double>(curve.precisions.size() - 1);
    for (const double precision : curve.precisions)
      series.points.push_back({static_cast<double>(series.points.size()) / steps, precision});
  }
  Html drawn;
  for (const Chart& chart : charts) drawn += draw(chart);
  return drawn;
}

}  // namespace lungo::report
