// The layers of a cfg between its input and its heads.
#pragma once

#include <set>

#include "format/darknet/omissions.hpp"
#include "lungo/shape.hpp"

namespace lungo::darknet {

constexpr Index kLargestExtent = 1 << 24;

/// What a section gives, for one image of the cfg's size.
struct FeatureMap {
  std::string blob;  ///< Empty for a head, which nothing may read.
  Index channels = 0;
  Index height = 0;
  Index width = 0;
  double stride = 1;  ///< The product of the strides that lead to it.
};

/// "64x13x13"
std::string shape_of(const FeatureMap& map);
/// Throws Error if it differs between the axes.
int stride_of(const Section& s);

/// Its methods throw Error, with the line, for what cannot be imported.
class Body {
 public:
  Body(const std::vector<Section>& sections, Omissions& omissions);

  void add(const Section& section);
  /// For a section that is not the body's. Returns what it reads.
  FeatureMap add_head(const Section& section);
  /// For a section that the net does without.
  void skip() { maps_.emplace_back(); }
  /// Of the section that comes next.
  std::string name() const;

  /// The latest section with weights, if there is one.
  const Section* latest_weighted() const { return weighted_; }
  /// Makes that section's width follow a variable.
  void rewrite_width(Index channels, const std::string& expression);

  /// What the input's sides may change by with all layers still fitting, or 0 if they may not.
  Index size_step() const { return size_step_; }
  /// The imports that `text` needs beside those of every net, as whole lines.
  std::string imports() const;
  std::string text() const;

 private:
  const FeatureMap& previous(const Section& section) const;
  const FeatureMap& earlier(const Section& section, const std::string& key, int number) const;
  FeatureMap resized(const Section& section, Index channels, int kernel, Index padding,
                     int stride) const;

  void write(const std::string& layer, const std::string& type,
             const std::vector<std::string>& bottoms, const std::vector<std::string>& tops,
             const std::string& options = {});
  /// A layer whose top has its name, which is the section's and then `part`.
  std::string write_part(const std::string& part, const std::string& type,
                         const std::vector<std::string>& bottoms, const std::string& options = {});
  void activate(const Section& section, const char* otherwise);
  double learning_rate(const Section& section) const;
  std::string share(const Section& s, Index channels);
  void note_weights(const Section& section);
  void note_size(const FeatureMap& map);

  FeatureMap blur(const Section& s, const FeatureMap& x);
  FeatureMap convolution(const Section& s);
  FeatureMap connected(const Section& s);
  FeatureMap pool(const Section& s);
  FeatureMap global_pool(const Section& s);
  FeatureMap route(const Section& s);
  std::string slice(const std::string& blob, int groups, int group, std::size_t part);
  FeatureMap shortcut(const Section& s);
  std::string thinned(const Section& s, const FeatureMap& source);
  FeatureMap product(const Section& s);
  FeatureMap upsample(const Section& s);
  FeatureMap reorg(const Section& s);
  FeatureMap dropout(const Section& s);
  FeatureMap activation(const Section& s);
  FeatureMap empty(const Section& s);
  FeatureMap crop(const Section& s);
  std::string middle(const std::string& blob, int axis, Index whole, Index kept);
  FeatureMap implicit(const Section& s);

  const std::vector<Section>& sections_;
  Omissions& omissions_;
  FeatureMap input_;
  std::vector<FeatureMap> maps_;
  std::map<Index, Index> owners_;
  std::map<Index, Index> shared_channels_;  // By owner, those that it reads.
  bool before_blur_ = false;
  bool has_rare_blocks_ = false;
  bool has_thinned_ = false;
  Index last_frozen_ = -1;
  Index size_step_ = 1;
  std::string text_;
  std::set<std::string> unread_;
  const Section* weighted_ = nullptr;
  std::size_t weighted_text_ = 0;  // Where its layer starts.
};

}  // namespace lungo::darknet
