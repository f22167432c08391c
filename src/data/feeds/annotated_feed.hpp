// Gathers samples with any number of objects into the blobs that detection layers read.
#pragma once

#include <map>

#include "data/annotated_dataset.hpp"
#include "data/feeds/source_layer.hpp"

namespace lungo {

class AnnotatedFeed final : public Feed {
 public:
  using Feed::Feed;

  /// The bounds of the tops: images, labels, each image's height, width and scale, and masks.
  static std::vector<Declaration::Output> declare(const FeedSpec& source);

  const AnnotatedDataset& dataset() const;
  /// For each image of the latest batch. Feed::record says which they are.
  const std::vector<SampleSummary>& latest() const { return latest_; }
  /// By augmentation, in all the samples so far.
  Index objects_dropped() const { return objects_dropped_; }

 private:
  std::vector<Shape> arrange(std::span<float* const> tops, Index rows) override;
  std::optional<int> top_of_extents() const override { return AnnotatedDataset::kInfo; }

  std::vector<SampleSummary> latest_;
  Index objects_dropped_ = 0;
};

/// What an AnnotatedData layer reads, and how. `database` takes the place of its own.
AnnotatedSource annotated_source_of(const LayerSpec& spec, const std::string& database = {});

/// An AnnotatedData layer without a `source` only says how images are prepared. These are the
/// shapes of the inputs that then take its place; none, for any other layer.
std::map<std::string, Shape> inputs_for_want_of_data(const Params& layer);

/// By label: from the layer's label map, or else from the LMDB. Empty if neither is there.
std::vector<std::string> annotated_class_names(const Params& layer, const std::string& database);

}  // namespace lungo
