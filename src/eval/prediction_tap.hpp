// Watches a test, and shows what the net makes of each of its images.
#pragma once

#include "data/detection.hpp"
#include "data/feeds/annotated_feed.hpp"
#include "runtime/description.hpp"
#include "runtime/net.hpp"

namespace lungo {

/// It lasts only while it is shown.
struct TappedImage {
  Index record = 0;

  // Of a classifier.
  int label = 0;
  std::span<const float> scores;

  // Of a detector.
  const AnnotatedFeed* feed = nullptr;
  DetectorOutput output;
  Index row = 0;

  augment::Size stored_size() const { return feed->latest()[row].stored; }
  /// Best first, in an image of this size.
  std::vector<Detection> detections(augment::Size size) const {
    return detections_in(output, row, feed->latest()[row].frame, size);
  }
};

/// It observes the net for as long as it lives. It copies blobs as they are written, so the net
/// need not keep them, and its plan stays as it is.
class PredictionTap {
 public:
  /// `layers` are those that the net was built from.
  PredictionTap(Net& net, const Layers& layers);
  PredictionTap(const PredictionTap&) = delete;
  PredictionTap& operator=(const PredictionTap&) = delete;
  ~PredictionTap() { net_.observe(nullptr); }

  /// Nothing, unless the net classifies or detects in stored images, and judges the result.
  const std::optional<Params>& data_layer() const { return data_layer_; }
  /// The rest need that.
  const FeedSpec& source() const;
  bool detects() const { return detects_; }
  /// Shows `take` each image that `wants` says yes to, given how many have come before it.
  void start(std::function<bool(Index)> wants, std::function<void(const TappedImage&)> take);

 private:
  void after(const Step& step);
  Index rows() const;
  void show_classes();
  void show_detections();

  Net& net_;
  std::optional<Params> data_layer_;
  int feed_node_ = -1;
  int judge_node_ = -1;  // Its inputs are the predictions, the labels and any masks.
  bool detects_ = false;
  std::function<bool(Index)> wants_;
  std::function<void(const TappedImage&)> take_;
  Index seen_ = 0;

  // Of the pass that is running.
  std::vector<Index> rows_;
  std::map<ValueId, Array> copies_;
};

}  // namespace lungo
