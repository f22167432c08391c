// Images with boxes and masks, as the AnnotatedData layer reads them.
#pragma once

#include <array>
#include <optional>

#include "data/augment/canvas_plan.hpp"
#include "data/augment/scene_cache.hpp"
#include "data/database.hpp"
#include "data/dataset.hpp"
#include "data/transform.hpp"

namespace lungo {

struct AnnotatedSource {
  std::string path;
  Location named_at;
  Transform transform;  ///< With neither a crop nor a mirror, which are the augmentation's.
  augment::Options augmentation;
  std::vector<std::string> class_names;  ///< By label. If there are any, labels must be in range.
  Index batch_size = 1;
  bool shuffled = false;
  bool with_masks = false;
};

/// What was made of a record, beside its tops.
struct SampleSummary {
  Index objects = 0;
  augment::Size canvas;
  augment::Size stored;
  augment::Frame frame;
  Index dropped = 0;  ///< Objects that augmentation has cropped away, or left without an area.
};

class AnnotatedDataset final : public Dataset {
 public:
  /// A sample fills only the start of its room in each.
  enum Top { kImage, kLabels, kInfo, kMasks, kSummary };

  /// Reads the annotations of every record, though not the images, and throws Error for a fault.
  explicit AnnotatedDataset(AnnotatedSource source);

  Index size() const override { return database_.size(); }
  std::vector<Shape> sample_shapes() const override;
  std::optional<PixelCoding> pixel_coding() const override { return coding_; }
  std::string describe(Index record) const override { return database_.describe(record); }
  std::vector<std::string> class_names() const override { return source_.class_names; }
  std::uint32_t checksum_of(Index record) const override;
  Index shuffled_record(Index position, Random order) const override;
  std::shared_ptr<const Dataset> for_batches_of(Index samples) const override;
  Index resident_bytes() const override { return database_.resident_bytes() + cache_bytes(); }
  void load(Index record, Random random, std::span<float* const> tops) const override;
  void load_in(const BatchDraw& batch, Index record, Random random,
               std::span<float* const> tops) const override;

  const std::string& path() const { return source_.path; }
  bool size_varies() const { return plan_->varies(); }
  Index canvases() const { return plan_->count(); }
  /// As stored, without the image.
  AnnotatedRecord annotations(Index record) const;
  /// As the net sees it, but for the mean and the scale.
  augment::Scene augmented(const BatchDraw& batch, Index record, Random random) const;

 private:
  std::vector<augment::Size> survey();
  augment::Scene stored_scene(Index record) const;
  augment::SharedScene scene_to_augment(Index record) const;
  Index partner(const BatchDraw& batch, augment::Draws& draws) const;
  Index cache_bytes() const;
  void write_objects(const augment::Scene& scene, std::span<float* const> tops) const;
  Error about(Index record, const Error& fault) const;

  AnnotatedSource source_;
  Database database_;
  Transformer transformer_;
  augment::Augmenter augmenter_;
  std::optional<augment::CanvasPlan> plan_;
  int channels_;
  std::optional<PixelCoding> coding_;
  mutable augment::SceneCache cache_;
  Index most_objects_ = 1;
};

/// The channels that a net with this transform takes from the LMDB: 1 or 3.
int channels_to_read(const Database& database, const Transformer& transformer);

}  // namespace lungo
