// The two ends of a cfg that has `[yolo]`, `[Gaussian_yolo]` or `[region]` heads.
#pragma once

#include "format/darknet/body.hpp"

namespace lungo::darknet {

class Detector {
 public:
  static bool is_head(const Section& section);

  Detector(const std::vector<Section>& sections, Body& body, Omissions& omissions);
  void add_head(const Section& section);
  /// The variables and all layers. Throws one Error for every head whose channels do not fit.
  std::string text();

 private:
  std::vector<int> mask_of(const Section& s) const;
  std::vector<double> anchors_of(const Section& s, const FeatureMap& map);
  std::vector<int> join_anchors(const Section& s, const std::vector<double>& sides);
  void follow_classes(const Section& s, const FeatureMap& map, Index anchors);
  std::string decoding_of(const Section& s, const FeatureMap& map,
                          const std::vector<int>& mask) const;
  std::string loss_of(const Section& s);
  std::string nms();
  std::string size_step();
  std::string augmentation() const;
  std::string head_layer(bool is_loss, const std::string& options) const;

  const Section& net_;
  Body& body_;
  Omissions& omissions_;
  std::vector<const Section*> heads_;
  int highest_anchor_ = 0;  // That any head's `mask` names.
  std::vector<double> first_anchors_;
  std::vector<double> anchors_;
  std::set<int> used_anchors_;
  std::vector<std::string> blobs_;
  std::string loss_heads_;
  std::string output_heads_;
  std::vector<Diagnostic> faults_;
};

}  // namespace lungo::darknet
