#include "eval/score.hpp"

#include <fmt/core.h>

#include "base/table.hpp"

namespace lungo {

std::vector<std::string> Breakdown::lines() const {
  std::vector<std::vector<std::string>> rows = {{"Class", "Objects", "Detections", convention}};
  for (const ClassResult& one : classes) {
    rows.push_back({one.name, std::to_string(one.objects), std::to_string(one.detections),
                    one.objects > 0 ? fmt::format("{:.4f}", one.average_precision) : "absent"});
  }
  std::vector<std::string> text = table_lines(rows, 1);
  for (const Figure& figure : figures) {
    text.push_back(fmt::format("{}: {:.4g}", figure.title, figure.value));
  }
  return text;
}

std::vector<float> thresholds_in(const std::vector<Score>& scores) {
  for (const Score& score : scores) {
    if (score.breakdown && !score.breakdown->thresholds.empty()) return score.breakdown->thresholds;
  }
  return {};
}

}  // namespace lungo
