#include "viewer.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "data/faults.hpp"
#include "data/label_map.hpp"
#include "image_flags.hpp"
#include "predict/detector.hpp"

DEFINE_int32(top, 5, "How many classes to give for an image");
DEFINE_double(threshold, 0,
              "The lowest score that is given; by default the model's own for each class, or 0.25");
DEFINE_double(nms, 0, "The IoU above which NMS drops a box; by default the net's own");
DEFINE_int32(max_detections, 0,
             "The most objects to give for an image; by default the net's own limit");
DEFINE_bool(tile, false, "Find small objects in large images, by overlapping tiles");
DEFINE_int32(tile_size, 0, "The side of a tile in pixels; by default that of the net's input");
DECLARE_string(keep);

namespace lungo::tool {
namespace {

constexpr int kSmallestTile = 16;

std::vector<std::string> names_in_flag() {
  return FLAGS_labels.ends_with(".prototxt") ? read_label_map(FLAGS_labels, {}, -1)
                                             : read_class_names(FLAGS_labels);
}

}  // namespace

Selection selection_in_flags() {
  if (FLAGS_top < 1) throw UsageError("`--top` must be 1 or more");
  if (flag_was_given("tile_size") && FLAGS_tile_size < kSmallestTile)
    throw UsageError(fmt::format("`--tile_size` must be {} or more", kSmallestTile));
  Selection selection{.keep = split_list(FLAGS_keep)};
  if (flag_was_given("threshold")) selection.threshold = static_cast<float>(FLAGS_threshold);
  if (flag_was_given("nms")) selection.nms = static_cast<float>(FLAGS_nms);
  if (flag_was_given("max_detections")) selection.max_detections = FLAGS_max_detections;
  try {
    selection.check("--");
  } catch (const Error& error) {
    throw UsageError(error.diagnostics());
  }
  return selection;
}

bool tiles_are_wanted() {
  return FLAGS_tile || flag_was_given("tile_size");
}

void refuse_flags_of_detectors() {
  for (const std::string flag : {"tile", "keep", "max_detections", "track", "to"}) {
    if (flag == "tile" ? !tiles_are_wanted() : !flag_was_given(flag.c_str())) continue;
    throw UsageError(fmt::format("`--{}` is for detectors, and this net gives no detections", flag),
                     flag_was_given("blobs") ? "leave out that or `--blobs`" : "leave it out");
  }
}

Viewer::Viewer(const TrainedModel& model, const NetState& state, NetRunner& runner)
    : model_(model),
      runner_(runner),
      reader_(inputs_of(model.net, state), model.data(state), image_options()),
      names_(FLAGS_labels.empty() ? reader_.data().class_names : names_in_flag()) {
  log_info(reader_.description());
}

PreparedImage Viewer::prepare(const std::string& file, const Image& image) const {
  try {
    return reader_.prepare(image);
  } catch (const Error& fault) {
    throw Error({cannot_use(fmt::format("`{}`", visible(file)), fault, "")});
  }
}

void Viewer::begin_detecting() {
  const bool is_list = !FLAGS_labels.empty() && !FLAGS_labels.ends_with(".prototxt");
  if (is_list) names_ = with_background(std::move(names_));
  const Index classes = detector_classes(model_.net).value_or(-1);
  if (is_list && classes >= 0 && classes != std::ssize(names_) - 1) {
    throw Error(fmt::format("`{}` names {} classes, and the net has {}", FLAGS_labels,
                            std::ssize(names_) - 1, classes),
                "give each class a line that is not blank, in the order of the labels");
  }
  selector_.emplace(selection_in_flags(), names_, model_.thresholds());
  if (flag_was_given("threshold") || model_.thresholds().empty()) return;
  constexpr Index kMostListed = 8;
  std::vector<std::string> listed;
  for (int label = 1; label < std::ssize(names_) && label <= kMostListed; ++label)
    listed.push_back(fmt::format("{} {:.2f}", visible(names_[label]), selector_->threshold(label)));
  log_info(fmt::format("Thresholds, from its best F1 in testing: {}{}", fmt::join(listed, ", "),
                       std::ssize(names_) > kMostListed + 1 ? " and so on" : ""));
}

std::vector<Detection> Viewer::with_tiles(const std::string& file, const Image& image,
                                          std::vector<Detection> in_whole, float floor) {
  const std::optional<augment::Size> input = reader_.size();
  if (FLAGS_tile_size == 0 && !input)
    throw UsageError("the net takes images of any size", "give `--tile_size`");
  const int side = FLAGS_tile_size > 0 ? FLAGS_tile_size : std::max(input->width, input->height);
  const std::vector<augment::Rectangle> tiles = tiles_of(dimensions_of(image), side);
  if (tiles.size() == 1) return in_whole;
  TiledDetections all(dimensions_of(image), std::move(in_whole));
  for (const augment::Rectangle& tile : tiles) {
    const augment::Size size{tile.width, tile.height};
    const PreparedImage prepared = prepare(file, augment::resampled(image, tile, size));
    all.add(tile,
            selector_->selected(
                lungo::detections_in(runner_.run(prepared.inputs), prepared.frame, size), floor));
  }
  return selector_->selected(all.merged(), floor);
}

std::vector<Detection> Viewer::detections_in(const std::string& file, const Image& image,
                                             const Blobs& blobs, const augment::Frame& frame,
                                             float floor) {
  if (!selector_) begin_detecting();
  std::vector<Detection> found = lungo::detections_in(blobs, frame, dimensions_of(image));
  if (!found.empty() && (!best_ || found[0].score > best_->score)) best_ = found[0];
  found = selector_->selected(std::move(found), floor);
  if (tiles_are_wanted()) found = with_tiles(file, image, std::move(found), floor);
  has_given_ |=
      std::ranges::any_of(found, [&](const Detection& one) { return reaches_threshold(one); });
  return found;
}

void Viewer::explain_silence() const {
  if (has_given_ || !best_ || reaches_threshold(*best_)) return;
  log_info(fmt::format("Nothing reaches `--threshold={:.3g}`: the best score is {:.3g}",
                       selector_->threshold(best_->label), best_->score));
}

std::vector<ClassScore> Viewer::classes_in(const Blobs::value_type& scores) const {
  const Index count = scores.second.shape.count();
  if (!FLAGS_labels.empty() && std::ssize(names_) != count) {
    throw Error(fmt::format("`{}` has {}, and `{}` has {} scores", FLAGS_labels,
                            counted(std::ssize(names_), "name"), scores.first, count),
                "give each class a line that is not blank, in the order of the labels");
  }
  return best_classes(scores.second.values, FLAGS_top,
                      feeds_softmax_loss(model_.net, scores.first));
}

nlohmann::ordered_json Viewer::as_json(const std::vector<ClassScore>& classes) const {
  auto all = nlohmann::ordered_json::array();
  for (const ClassScore& one : classes)
    all.push_back(
        {{"label", one.label}, {"name", name_of(one.label, names_)}, {"score", one.score}});
  return all;
}

}  // namespace lungo::tool
