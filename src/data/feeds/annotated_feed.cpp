#include "data/feeds/annotated_feed.hpp"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "boxes/detections.hpp"
#include "boxes/packed_masks.hpp"
#include "data/class_names.hpp"
#include "data/feeds/transform_options.hpp"
#include "data/label_map.hpp"

namespace lungo {
namespace {

using Top = AnnotatedDataset::Top;

// Moves the start of each sample's room up behind the sample before.
template <typename Used>
void close_gaps(float* top, Index room, Index rows, const Used& used) {
  float* end = top;
  for (Index row = 0; row < rows; end += used(row++)) {
    if (end != top + row * room) std::memmove(end, top + row * room, used(row) * sizeof(float));
  }
}

void warn_of_other_names(const std::vector<std::string>& mapped,
                         const std::vector<std::string>& own, const std::string& database,
                         const Location& where) {
  for (std::size_t label = 1; label < std::min(mapped.size(), own.size()); ++label) {
    if (mapped[label] == own[label]) continue;
    return log_warning_once(
        {fmt::format("label {} is `{}` in the label map, and `{}` in `{}`", label,
                     visible(mapped[label]), visible(own[label]), database),
         where,
         {},
         "if the classes are numbered differently, convert again with `--classes`"});
  }
}

}  // namespace

std::vector<Declaration::Output> AnnotatedFeed::declare(const FeedSpec& source) {
  const auto& dataset = static_cast<const AnnotatedDataset&>(*source.dataset);
  const std::vector<Shape> samples = dataset.sample_shapes();
  const Index objects = source.rows() * samples[Top::kLabels][0];
  return {{Shape{source.rows()}.append(samples[Top::kImage]),
           source.ends_short() || dataset.size_varies()},
          {{1, 1, objects, GroundTruthRow::kValues}, true},
          {Shape{source.rows()}.append(samples[Top::kInfo]), source.ends_short()},
          {samples[Top::kMasks].with(0, objects), true}};
}

const AnnotatedDataset& AnnotatedFeed::dataset() const {
  return static_cast<const AnnotatedDataset&>(*source().dataset);
}

std::vector<Shape> AnnotatedFeed::arrange(std::span<float* const> tops, Index rows) {
  const std::vector<Shape> rooms = dataset().sample_shapes();
  const auto summary = [&](Index row) {
    SampleSummary read;
    std::memcpy(static_cast<void*>(&read), tops[Top::kSummary] + row * rooms[Top::kSummary].count(),
                sizeof read);
    return read;
  };
  latest_.clear();
  Index objects = 0;
  for (Index row = 0; row < rows; ++row) {
    latest_.push_back(summary(row));
    float* labels = tops[Top::kLabels] + row * rooms[Top::kLabels].count();
    for (Index object = 0; object < latest_[row].objects; ++object)
      labels[object * GroundTruthRow::kValues] = static_cast<float>(row);
    objects += latest_[row].objects;
    if (is_first_visit()) objects_dropped_ += latest_[row].dropped;
  }

  const augment::Size canvas = summary(0).canvas;
  const Shape image{rooms[Top::kImage][0], canvas.height, canvas.width};
  const Shape mask{canvas.height, PackedMask::values_in_row(canvas.width)};
  const auto close = [&](Top top, const auto& used) {
    if (const Index room = dataset().floats_of(top, rooms[top]))
      close_gaps(tops[top], room, rows, used);
  };
  close(Top::kImage, [&](Index) { return dataset().floats_of(Top::kImage, image); });
  close(Top::kLabels, [&](Index row) { return latest_[row].objects * GroundTruthRow::kValues; });
  close(Top::kMasks, [&](Index row) { return latest_[row].objects * mask.count(); });
  if (objects == 0) std::fill_n(tops[Top::kLabels], GroundTruthRow::kValues, -1.F);
  return {Shape{rows}.append(image),
          {1, 1, std::max<Index>(objects, 1), GroundTruthRow::kValues},
          Shape{rows}.append(rooms[Top::kInfo]),
          Shape{objects}.append(mask)};
}

std::map<std::string, Shape> inputs_for_want_of_data(const Params& layer) {
  if (!layer.has("top") || !layer.child("data_param").get<std::string>("source").empty()) {
    return {};
  }
  const augment::Augmenter augmenter(augment::options_of(layer, false).steady());
  const augment::Resize* resize = augmenter.choose_resize({});
  if (resize == nullptr) return {};
  const augment::Size size = augmenter.canvas_for({resize->width, resize->height}, resize).size;
  const Index batch = batch_size_in(layer.child("data_param"));
  const Index channels = layer.child("transform_param").get<bool>("force_gray") ? 1 : 3;
  const std::vector<std::string> tops = layer.list<std::string>("top");
  std::map<std::string, Shape> shapes = {
      {tops[Top::kImage], {batch, channels, size.height, size.width}}};
  if (tops.size() > Top::kInfo) shapes[tops[Top::kInfo]] = {batch, 3};
  return shapes;
}

std::vector<std::string> annotated_class_names(const Params& layer, const std::string& database) {
  const Params options = layer.child("annotated_data_param");
  const Location where = options.where("label_map_file");
  std::error_code ignored;
  std::vector<std::string> own;
  if (std::filesystem::exists(database, ignored)) own = class_names_of(database);
  if (!options.get<std::string>("label_map_file").empty()) {
    const std::string path = options.path("label_map_file");
    if (std::filesystem::exists(path, ignored)) {
      std::vector<std::string> names = read_label_map(path, where);
      warn_of_other_names(names, own, database, where);
      return names;
    }
    // The fork never opens it, so many nets name one that is gone.
    log_warning_once({fmt::format("label map `{}` does not exist", path),
                      where,
                      {},
                      "correct the path, or remove it to use the LMDB's own class names"});
  }
  return own;
}

AnnotatedSource annotated_source_of(const LayerSpec& spec, const std::string& database) {
  const Params data = spec.params.child("data_param");
  AnnotatedSource source{
      .path = database.empty() ? data.path("source") : database,
      .named_at = database.empty() ? data.where("source") : Location{},
      .transform = normalization_of(spec),
      .augmentation = augment::options_of(spec.params, spec.phase == Phase::kTrain),
      .batch_size = batch_size_in(data),
      .shuffled = data.get<bool>("shuffle"),
      .with_masks = spec.outputs > Top::kMasks};
  source.augmentation.keeps_outlines = source.with_masks;
  source.transform.force_color |= data.get<bool>("force_encoded_color");
  if (source.path.empty()) {
    throw Error(source.named_at, "it names no LMDB",
                "give it a `source`; in the zoo's nets, `--set=train_data=...,test_data=...` does");
  }
  require_path(source.path, "LMDB", source.named_at);
  source.class_names = annotated_class_names(spec.params, source.path);
  return source;
}

}  // namespace lungo
