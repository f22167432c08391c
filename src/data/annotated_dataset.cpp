#include "data/annotated_dataset.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/checksum.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "boxes/detections.hpp"
#include "boxes/packed_masks.hpp"
#include "data/faults.hpp"

namespace lungo {
namespace {

constexpr const char* kConvertAgain = "make the LMDB again with `lungo convert`";

// How many objects have some trait, and the first record with one.
struct Finding {
  void note(Index record) { first = count++ == 0 ? record : first; }
  Index count = 0;
  Index first = 0;
};

void require_known_label(int label, const std::vector<std::string>& names) {
  if (label >= 0 && (names.empty() || label < std::ssize(names))) return;
  throw Error(names.empty() ? fmt::format("an object has label {}", label)
                            : fmt::format("an object has label {}, but the label map ends at {}",
                                          label, names.size() - 1),
              "name the label map that the LMDB was made with");
}

}  // namespace

// One colour image among the first few makes them all colour.
int channels_to_read(const Database& database, const Transformer& transformer) {
  constexpr Index kRecordsLookedAt = 8;
  if (transformer.image_channels() != 0) return transformer.image_channels();
  for (Index record = 0; record < std::min(database.size(), kRecordsLookedAt); ++record) {
    try {
      const Datum datum = parse_annotated(database.record(record).value).datum;
      if (datum.encoded ? !decode_image(datum.bytes).was_grey : datum.shape[0] != 1) return 3;
    } catch (const Error& fault) {
      throw Error({cannot_use(database.describe(record), fault, kConvertAgain)});
    }
  }
  return 1;
}

AnnotatedDataset::AnnotatedDataset(AnnotatedSource source)
    : source_(std::move(source)),
      database_(source_.path, source_.named_at),
      transformer_(source_.transform),
      augmenter_(source_.augmentation),
      channels_(channels_to_read(database_, transformer_)),
      cache_(cache_bytes()) {
  plan_.emplace(augmenter_, survey(), source_.batch_size, source_.shuffled);
  if (source_.augmentation.mosaic_probability > 0) most_objects_ *= 4;
  try {
    transformer_.output_shape({channels_, plan_->largest().height, plan_->largest().width});
  } catch (const Error& fault) {
    throw Error({cannot_use("the resized image", fault, "")});
  }
  coding_ = transformer_.pixel_coding(channels_);
  if (coding_) coding_->interleaved = true;
}

std::vector<augment::Size> AnnotatedDataset::survey() {
  std::vector<augment::Size> sizes;
  Finding empty_boxes;
  Finding without_outline;
  Finding of_label_zero;
  Index objects = 0;
  for (Index record = 0; record < size(); ++record) {
    const AnnotatedRecord stored = annotations(record);
    for (const Object& object : stored.objects) {
      try {
        require_known_label(object.label, source_.class_names);
      } catch (const Error& fault) {
        throw about(record, fault);
      }
      if (object.box.clipped().empty()) empty_boxes.note(record);
      if (object.label == 0) of_label_zero.note(record);
      if (!object.has_outline()) without_outline.note(record);
    }
    objects += std::ssize(stored.objects);
    most_objects_ = std::max(most_objects_, std::ssize(stored.objects));
    if (!augmenter_.follows_images()) continue;
    // Images may have been shrunk since they were labelled, which matters unless they are
    // resized.
    const bool is_known = stored.width > 0 && !source_.augmentation.resizes.empty();
    sizes.push_back(is_known ? augment::Size{stored.width, stored.height}
                             : stored_scene(record).size());
  }

  const auto warn = [&](const Finding& found, const char* what, const char* help) {
    if (found.count == 0) return;
    log_warning_once(
        {fmt::format("`{}` has {} {}", source_.path, counted(found.count, "object"), what),
         source_.named_at,
         {"the first is in " + describe(found.first)},
         help});
  };
  warn(empty_boxes, "without area inside the image, which no net is shown",
       "correct the annotations, and convert them again");
  warn(of_label_zero, "with label 0, which detectors take for the background",
       "number the classes from 1");
  if (!source_.with_masks) return sizes;
  if (objects > 0 && without_outline.count == objects) {
    throw Error(source_.named_at, fmt::format("the net needs masks, and `{}` has none", path()),
                "convert annotations with polygons or masks, or train a net that finds only boxes");
  }
  warn(without_outline, "without a mask, whose boxes stand in", "outline them too");
  return sizes;
}

std::vector<Shape> AnnotatedDataset::sample_shapes() const {
  const augment::Size canvas = plan_->largest();
  // The height is rounded up too, so that a canvas that is turned has room.
  const Shape mask{PackedMask::values_in_row(canvas.height) * PackedMask::kPixelsPerValue,
                   PackedMask::values_in_row(canvas.width)};
  return {{channels_, canvas.height, canvas.width},
          {most_objects_, GroundTruthRow::kValues},
          {3},
          Shape{source_.with_masks ? most_objects_ : 0}.append(mask),
          {static_cast<Index>(sizeof(SampleSummary) / sizeof(float))}};
}

std::uint32_t AnnotatedDataset::checksum_of(Index record) const {
  return checksum(database_.record(record).value);
}

Index AnnotatedDataset::shuffled_record(Index position, Random order) const {
  return plan_->groups_by_aspect() ? plan_->record_at(position, order)
                                   : Dataset::shuffled_record(position, order);
}

std::shared_ptr<const Dataset> AnnotatedDataset::for_batches_of(Index samples) const {
  if (samples == source_.batch_size || !augmenter_.follows_images()) return nullptr;
  AnnotatedSource source = source_;
  source.batch_size = samples;
  return std::make_shared<AnnotatedDataset>(std::move(source));
}

AnnotatedRecord AnnotatedDataset::annotations(Index record) const {
  try {
    return parse_annotations(database_.record(record).value);
  } catch (const Error& fault) {
    throw about(record, fault);
  }
}

augment::Scene AnnotatedDataset::stored_scene(Index record) const {
  try {
    return augment::scene_of(parse_annotated(database_.record(record).value), channels_);
  } catch (const Error& fault) {
    throw about(record, fault);
  }
}

Index AnnotatedDataset::cache_bytes() const {
  const augment::Options& options = source_.augmentation;
  if (!options.affine) return 0;
  const Index image = Index{channels_} * options.resizes[0].width * options.resizes[0].height;
  return std::min(options.affine->cache_bytes, size() * image);
}

augment::SharedScene AnnotatedDataset::scene_to_augment(Index record) const {
  return cache_.get(record, [&] {
    return source_.augmentation.affine ? augmenter_.shrunk(stored_scene(record))
                                       : stored_scene(record);
  });
}

// No cache holds a large dataset, so there the other three are of those that have just been
// decoded.
Index AnnotatedDataset::partner(const BatchDraw& batch, augment::Draws& draws) const {
  constexpr Index kLarge = 512;
  constexpr Index kRecent = 128;
  if (size() <= kLarge || !source_.augmentation.affine || !batch.record_before)
    return draws.below(size());
  return batch.record_before(1 + draws.below(kRecent));
}

augment::Scene AnnotatedDataset::augmented(const BatchDraw& batch, Index record,
                                           Random random) const {
  const bool is_shared = source_.augmentation.affine || source_.augmentation.mosaic_probability > 0;
  const augment::SharedScene scene = is_shared ? scene_to_augment(record) : nullptr;
  augment::Scene own = is_shared ? augment::Scene() : stored_scene(record);
  bool reading_another = false;
  std::function<augment::SharedScene(augment::Draws&)> another = [&](augment::Draws& draws) {
    reading_another = true;
    augment::SharedScene other = scene_to_augment(partner(batch, draws));
    reading_another = false;
    return other;
  };
  if (batch.progress > source_.augmentation.mosaic_until) another = nullptr;
  try {
    const auto canvas = plan_->canvas_for(batch.records, batch.random);
    return is_shared ? augmenter_.apply(scene, canvas, random, another)
                     : augmenter_.apply(std::move(own), canvas, random);
  } catch (const Error& fault) {
    if (reading_another) throw;
    throw about(record, fault);
  }
}

void AnnotatedDataset::load(Index record, Random random, std::span<float* const> tops) const {
  load_in({{&record, 1}, random.fork(0)}, record, random, tops);
}

void AnnotatedDataset::load_in(const BatchDraw& batch, Index record, Random random,
                               std::span<float* const> tops) const {
  const augment::Scene scene = augmented(batch, record, random);
  try {
    if (coding_) {
      std::memcpy(tops[kImage], scene.image.pixels.data(), scene.image.pixels.size());
    } else {
      transformer_.apply(scene.image, scene.content.width, scene.content.height, tops[kImage]);
    }
  } catch (const Error& fault) {
    throw about(record, fault);
  }
  write_objects(scene, tops);

  std::memcpy(tops[kInfo], scene.info().data(), sizeof scene.info());
  const SampleSummary summary{std::ssize(scene.objects), scene.size(), scene.source, scene.frame,
                              scene.dropped};
  std::memcpy(tops[kSummary], &summary, sizeof summary);
}

void AnnotatedDataset::write_objects(const augment::Scene& scene,
                                     std::span<float* const> tops) const {
  float* labels = tops[kLabels];
  float* masks = tops[kMasks];
  const augment::Size size = scene.size();
  for (const augment::SceneObject& each : scene.objects) {
    const Object& object = each.object;
    const GroundTruthRow row{
        0, static_cast<float>(object.label), static_cast<float>(object.instance), object.box,
        object.crowd ? GroundTruthRow::kCrowd : static_cast<float>(object.difficult)};
    std::memcpy(labels, &row, sizeof row);
    labels += GroundTruthRow::kValues;
    if (!source_.with_masks) continue;
    const std::vector<std::uint8_t> pixels = each.pixels(size);
    for (Index y = 0; y < size.height; ++y, masks += PackedMask::values_in_row(size.width))
      PackedMask::pack_row(&pixels[y * size.width], size.width, masks);
  }
}

Error AnnotatedDataset::about(Index record, const Error& fault) const {
  return Error({cannot_use(describe(record), fault, kConvertAgain, source_.named_at)});
}

}  // namespace lungo
