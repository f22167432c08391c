#include "predict_images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "data/faults.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "data/label_map.hpp"
#include "detection_report.hpp"
#include "device_flags.hpp"
#include "flags.hpp"
#include "image_flags.hpp"
#include "output_files.hpp"
#include "predict/classes.hpp"
#include "predict/detector.hpp"
#include "predict/image_lanes.hpp"

DEFINE_int32(top, 5, "How many classes to give for an image");
DEFINE_double(threshold, 0.25, "The lowest score of a detection that is given");
DEFINE_bool(tile, false, "Find small objects in large images, by overlapping tiles");
DEFINE_int32(tile_size, 0, "The side of a tile in pixels; by default that of the net's input");

namespace lungo::tool {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kSmallestTile = 16;

std::vector<std::string> image_files(const Arguments& arguments) {
  std::vector<std::string> files;
  for (const std::string& argument : arguments) {
    require_path(argument, "image");
    if (!is_folder(argument)) {
      files.push_back(argument);
      continue;
    }
    for (const std::string& name : names_in(argument)) {
      const std::string file = fs::path(argument) / name;
      if (is_folder(file)) log_info(fmt::format("Passing over the folder `{}`", visible(file)));
      // By its name too, so that a broken one is reported.
      if (image_format(first_bytes(file, 12)) != ImageFormat::kUnknown ||
          (has_image_extension(file) && !is_folder(file)))
        files.push_back(file);
    }
  }
  if (files.empty())
    throw Error(fmt::format("there is no image in {}", quoted_list(arguments)),
                "name images, or the folder that holds them");
  return files;
}

std::vector<std::string> names_in_flag() {
  return FLAGS_labels.ends_with(".prototxt") ? read_label_map(FLAGS_labels, {}, -1)
                                             : read_class_names(FLAGS_labels);
}

class ImageRun {
 public:
  ImageRun(const TrainedModel& model, const NetState& state, NetRunner& runner, Arguments files)
      : model_(model),
        state_(state),
        runner_(runner),
        reader_(inputs_of(model.net, state), model.data(state), image_options()),
        files_(std::move(files)),
        names_(FLAGS_labels.empty() ? reader_.data().class_names : names_in_flag()) {
    for (const std::string& file : files_) note_input(file);
    if (saves()) require_replaceable(results_path(), earlier_results());
  }

  void run() {
    log_info(reader_.description());
    Progress progress("Predicting", "images", std::ssize(files_));
    Json images = Json::array();
    std::optional<ImageLanes> lanes;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      // The first image shows what the net takes. A limit leaves no room for a second.
      if (!lanes && !images.empty() && !memory_limit() && !tiles_are_wanted())
        lanes.emplace(reader_, std::span(files_).subspan(i), runner_);
      if (std::optional<Json> result = predict(files_[i], lanes ? lanes->next() : std::nullopt))
        images.push_back(std::move(*result));
      progress.update(std::ssize(images) + std::ssize(faults_));
    }
    if (images.empty()) throw Error(faults_);
    const Json result = {{"pictures", std::move(images)}};
    if (saves()) {
      write_file(results_path(), result.dump(1, ' ', false, Json::error_handler_t::replace) + "\n",
                 earlier_results());
      if (report_) report_->write_coco_results(fs::path(FLAGS_out) / "coco_results.json");
    }
    if (FLAGS_json) print_json(result);
    if (best_score_ > 0 && best_score_ < FLAGS_threshold) {
      log_info(fmt::format("Nothing reaches `--threshold={}`: the best score is {:.3g}",
                           FLAGS_threshold, best_score_));
    }
    if (faults_.empty()) return;
    if (!saves()) throw Error(faults_);
    throw Error(faults_).with_note(
        fmt::format("the other images' results are in `{}`", results_path()));
  }

 private:
  static bool saves() { return !FLAGS_out.empty(); }
  static std::string results_path() { return fs::path(FLAGS_out) / "predictions.json"; }
  static Replaces earlier_results() { return Replaces::output_marked("{\n \"pictures\": ["); }

  PreparedImage prepare(const std::string& file, const Image& image) const {
    try {
      return reader_.prepare(image);
    } catch (const Error& fault) {
      throw Error({cannot_use(fmt::format("`{}`", visible(file)), fault, "")});
    }
  }

  std::optional<ImageLanes::Result> read_now(const std::string& file) {
    Image image;
    try {
      image = reader_.read(file, memory_limit());
    } catch (const Error& fault) {
      faults_.push_back(fault.diagnostics().front());
      return std::nullopt;
    }
    PreparedImage prepared = prepare(file, image);
    return ImageLanes::Result{std::move(image), std::move(prepared)};
  }

  std::optional<Json> predict(const std::string& file, std::optional<ImageLanes::Result> read) {
    if (!read) read = read_now(file);
    if (!read) return std::nullopt;
    auto& [image, prepared, from_lane] = *read;
    const Blobs blobs = from_lane ? std::move(*from_lane) : runner_.run(prepared.inputs);
    const bool interprets = !flag_was_given("blobs");
    if (interprets && find_detections(blobs) != nullptr)
      return detect(file, image, detections_in(blobs, prepared.frame, size_of(image)));
    if (tiles_are_wanted()) {
      throw UsageError("`--tile` is for detectors, and this net gives no detections",
                       "leave it out, and `--blobs` too");
    }

    Json result = {{"file", file}};
    if (const auto* scores = find_class_scores(blobs); interprets && scores != nullptr) {
      result["scores_from"] = scores->first;
      result["classes"] = classify(file, *scores);
    }
    if (!result.contains("classes") || blobs.size() > 1)
      result["blobs"] = save_blobs(blobs, output_for(file));
    return result;
  }

  // Empty if nothing is saved.
  std::string output_for(const std::string& file, const char* suffix = "") {
    return saves() ? fs::path(FLAGS_out) / (outputs_.for_name(fs::path(file).stem()) + suffix) : "";
  }

  Json classify(const std::string& file, const Blobs::value_type& output) const {
    const Index count = output.second.shape.count();
    if (!FLAGS_labels.empty() && std::ssize(names_) != count) {
      throw Error(fmt::format("`{}` has {}, and `{}` has {} scores", FLAGS_labels,
                              counted(std::ssize(names_), "name"), output.first, count),
                  "give each class a line that is not blank, in the order of the labels");
    }
    Json classes = Json::array();
    std::string lines = visible(file);
    for (const ClassScore& best : best_classes(output.second.values, FLAGS_top,
                                               feeds_softmax_loss(model_.net, output.first))) {
      classes.push_back(
          {{"label", best.label}, {"name", name_of(best.label, names_)}, {"score", best.score}});
      lines += fmt::format("\n  {:8.4f}  {}", best.score, visible(name_of(best.label, names_)));
    }
    print_result(lines);
    return classes;
  }

  static augment::Size size_of(const Image& image) { return {image.width, image.height}; }
  static bool tiles_are_wanted() { return FLAGS_tile || flag_was_given("tile_size"); }

  std::vector<Detection> confident(std::vector<Detection> detections) {
    if (!detections.empty()) best_score_ = std::max(best_score_, detections.front().score);
    std::erase_if(detections, [](const Detection& each) {
      return each.score < static_cast<float>(FLAGS_threshold);
    });
    return detections;
  }

  std::vector<Detection> with_tiles(const std::string& file, const Image& image,
                                    std::vector<Detection> in_whole) {
    const std::optional<augment::Size> input = reader_.size();
    if (FLAGS_tile_size == 0 && !input)
      throw UsageError("the net takes images of any size", "give `--tile_size`");
    const int side = FLAGS_tile_size > 0 ? FLAGS_tile_size : std::max(input->width, input->height);
    const std::vector<augment::Rectangle> tiles = tiles_of(size_of(image), side);
    if (tiles.size() == 1) return in_whole;
    TiledDetections all(size_of(image), std::move(in_whole));
    for (const augment::Rectangle& tile : tiles) {
      const augment::Size size{tile.width, tile.height};
      const PreparedImage prepared = prepare(file, augment::resampled(image, tile, size));
      all.add(tile, confident(detections_in(runner_.run(prepared.inputs), prepared.frame, size)));
    }
    return all.merged();
  }

  Json detect(const std::string& file, const Image& image, std::vector<Detection> found) {
    found = confident(std::move(found));
    if (tiles_are_wanted()) found = with_tiles(file, image, std::move(found));
    if (!report_) {
      const bool is_list = !FLAGS_labels.empty() && !FLAGS_labels.ends_with(".prototxt");
      if (is_list) names_ = with_background(std::move(names_));
      if (const Index classes = detector_classes(model_.net).value_or(-1);
          is_list && classes >= 0 && classes != std::ssize(names_) - 1) {
        throw Error(fmt::format("`{}` names {} classes, and the net has {}", FLAGS_labels,
                                std::ssize(names_) - 1, classes),
                    "give each class a line that is not blank, in the order of the labels");
      }
      const std::string database = saves() ? model_.test_database(state_) : "";
      report_.emplace(names_, CocoIds(reader_.data().category_ids, database, files_));
    }
    const std::string copy = output_for(file, kDrawnSuffix);
    if (image.channels == 3 || !saves()) return report_->add(file, image, found, copy);
    return report_->add(file, reader_.read_in_colour(file), found, copy);
  }

  const TrainedModel& model_;
  NetState state_;
  NetRunner& runner_;
  ImageInput reader_;
  Arguments files_;
  std::vector<std::string> names_;
  FileNames outputs_;
  std::optional<DetectionReport> report_;
  std::vector<Diagnostic> faults_;
  float best_score_ = 0;
};

}  // namespace

void check_image_flags() {
  if (FLAGS_top < 1) throw UsageError("`--top` must be 1 or more");
  if (!(FLAGS_threshold >= 0 && FLAGS_threshold <= 1))
    throw UsageError("`--threshold` must be from 0 to 1");
  if (flag_was_given("tile_size") && FLAGS_tile_size < kSmallestTile)
    throw UsageError(fmt::format("`--tile_size` must be {} or more", kSmallestTile));
}

void predict_images(const TrainedModel& model, const NetState& state, NetRunner& runner,
                    const Arguments& arguments) {
  ImageRun(model, state, runner, image_files(arguments)).run();
}

}  // namespace lungo::tool
