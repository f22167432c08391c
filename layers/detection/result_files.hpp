// The files that a `save_output_param` asks for: detections as VOC, COCO or ILSVRC take them.
#pragma once

#include <map>
#include <optional>

#include "boxes/nms.hpp"
#include "layers/detection/image_sizes.hpp"

namespace lungo {

class ResultFiles {
 public:
  /// Throws Error for options that can never work. It opens no file.
  static void check(const Params& params);
  /// Nothing if none are asked for. Nothing, too, and a warning, if a file that they need is
  /// absent, since published nets name files of their authors' machines.
  static std::optional<ResultFiles> open(const Params& params, Index classes, Index background);

  /// `image` counts on from one pass over the set to the next. A set's last writes the files.
  void add(Index image, const std::vector<ScoredBox>& detections);

 private:
  ResultFiles(const Params& params, Index classes, Index background);

  void write() const;
  std::string lines(std::optional<int> only_label) const;
  std::string coco_json() const;

  Params params_;
  ImageSizes sizes_;
  std::map<int, std::string> names_;
  std::vector<std::vector<ScoredBox>> found_;  // For each image, in its pixels.
};

}  // namespace lungo
