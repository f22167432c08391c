// COCO's scoring of boxes or masks (Lin et al., 2014), figure for figure as its own tools do it.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "boxes/mask.hpp"

namespace lungo {

/// An object or a detection, in pixels. If it has a mask, that is compared, and not the box.
struct CocoInstance {
  int label = 0;
  std::array<double, 4> xywh{};
  std::optional<Mask> mask;
  double area = 0;
  double score = 0;
  bool crowd = false;    ///< Any number of detections may lie inside it.
  bool ignored = false;  ///< To find it is neither right nor wrong.
};

struct CocoResult {
  struct Figure {
    std::string key;  ///< "ap50"
    std::string title;
    double value = -1;  ///< -1 if no object is of its size.
  };
  struct Class {
    Index objects = 0;
    Index detections = 0;
    double average_precision = 0;
    std::vector<double> precisions;  ///< Its `precision_curve` at IoU 0.5.
  };

  std::vector<Figure> figures;  ///< The twelve, in their usual order. The first is the main one.
  std::map<int, Class> classes;
};

class CocoScorer {
 public:
  static constexpr int kMostInImage = 100;  // Of one class.
  static constexpr int kOverlaps = 10;
  static constexpr int kSizes = 4;  // All, small, medium and large.

  /// Among equal scores, images count by rising `id`, and an image's detections in their order.
  void add_image(double id, const std::vector<CocoInstance>& objects,
                 const std::vector<CocoInstance>& detections);
  CocoResult result() const;

  /// A detection, where objects of all sizes count. Bit t stands for the t-th threshold of overlap.
  struct Ranked {
    double score = 0;
    double image = 0;
    std::uint16_t matched = 0;
    std::uint16_t ignored = 0;
  };
  /// By label, in the order in which they count.
  std::map<int, std::vector<Ranked>> ranking() const;

  /// Appends what it has seen, as numbers for another scorer to merge.
  void pack(std::vector<double>& numbers) const;
  void merge(std::span<const double> numbers);

 private:
  // Bit t of each stands for the t-th threshold of overlap.
  struct Judged {
    double score = 0;
    double image = 0;
    int rank = 0;
    std::array<std::uint16_t, kSizes> matched{};
    std::array<std::uint16_t, kSizes> ignored{};
  };
  struct Findings {
    std::array<Index, kSizes> objects{};
    std::vector<Judged> judged;
  };
  struct Curve {
    double precision = 0;
    double recall = 0;
    std::vector<double> levels;
  };

  static void add_class(double id, const std::vector<const CocoInstance*>& objects,
                        std::vector<const CocoInstance*> detections, Findings& findings);
  static Curve curve_of(const Findings& sorted, int size, int most, int overlap);

  std::map<int, Findings> classes_;
};

}  // namespace lungo
