// `lungo predict --to`: a model's detections as a dataset, for people to correct.
#pragma once

#include "data/detection.hpp"
#include "datasets/writers/writer.hpp"

namespace lungo::tool {

/// The folder of `--out` appears whole at `finish`, with copies of the images.
class PredictedLabels {
 public:
  /// Throws Error at once if the flags are wrong, or the folder holds anything.
  PredictedLabels();

  void add(const std::string& file, augment::Size size, const std::vector<Detection>& found);
  /// `names` are by label, and may be too few.
  void finish(std::vector<std::string> names);

 private:
  std::unique_ptr<datasets::DatasetWriter> writer_;
  Index images_ = 0;
  int last_label_ = 0;
};

}  // namespace lungo::tool
