// A model that has just been tested, as a page shows it.
#pragma once

#include <memory>

#include "eval/analysis/analysis.hpp"
#include "eval/score.hpp"
#include "eval/stored_images.hpp"
#include "report/html.hpp"

namespace lungo::report {

struct TestedModel {
  std::string weights;
  std::optional<int> iteration;
  std::vector<Score> scores;
  analysis::Analysis analysis;
  std::shared_ptr<const StoredImages> images;
};

// Each is empty if there is nothing to show.
Html score_tiles(const TestedModel& model);
Html thresholds_section(const TestedModel& model);
Html lost_ap_section(const TestedModel& model);
Html confusion_section(const TestedModel& model);
Html suspects_section(const TestedModel& model);
Html worst_section(const TestedModel& model);

}  // namespace lungo::report
