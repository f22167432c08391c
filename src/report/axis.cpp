#include "report/axis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace lungo::report {
namespace {

// 1, 2 or 5 times a power of ten, so that about five steps cover the span.
double round_step(double span) {
  const double rough = span / 6;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= rough) return factor * power;
  }
  return 10 * power;
}

}  // namespace

Axis::Axis(double least, double most, Kind kind)
    : kind_(kind), start_(scaled(least)), end_(scaled(most)) {
  const bool is_flat = end_ - start_ <= std::max(1e-5 * std::abs(end_), 1e-30);
  if (is_flat) {
    const double margin = std::abs(end_) > 1e-30 ? std::abs(end_) / 10 : 1;
    start_ = least >= 0 ? std::max(start_ - margin, 0.0) : start_ - margin;
    end_ += margin;
  }
  double step = round_step(end_ - start_);
  if (kind != Kind::kLinear) step = std::max(step, 1.0);
  if (kind != Kind::kWhole) {
    start_ = std::floor(start_ / step + 1e-6) * step;
    end_ = std::ceil(end_ / step - 1e-6) * step;
  }
  const auto last = std::llround(std::floor(end_ / step + 1e-6));
  for (auto count = std::llround(std::ceil(start_ / step - 1e-6)); count <= last; ++count) {
    const double tick = static_cast<double>(count) * step;
    ticks_.push_back(kind == Kind::kLogarithmic ? std::pow(10, tick) : tick);
  }
}

double Axis::scaled(double value) const {
  return kind_ == Kind::kLogarithmic ? std::log10(value) : value;
}

double Axis::share_at(double value) const {
  return (scaled(value) - start_) / (end_ - start_);
}

std::string Axis::label_of(double tick) const {
  return kind_ == Kind::kWhole ? fmt::format("{:.0f}", tick) : fmt::format("{:.7g}", tick);
}

}  // namespace lungo::report
