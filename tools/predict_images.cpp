#include "predict_images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "detection_report.hpp"
#include "device_flags.hpp"
#include "flags.hpp"
#include "output_files.hpp"
#include "predict/detector.hpp"
#include "predict/image_lanes.hpp"
#include "predicted_labels.hpp"
#include "video/video.hpp"
#include "viewer.hpp"

namespace lungo::tool {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::vector<std::string> image_files(const Arguments& arguments) {
  std::vector<std::string> files;
  for (const std::string& argument : arguments) {
    if (!is_present(argument) && argument.find('=') != std::string::npos)
      throw UsageError(fmt::format("there is no image `{}`", visible(argument)),
                       "a flag is written as `--name=value`");
    if (!is_present(argument) && argument == "0")
      throw UsageError("there is no image `0`", "the first camera is /dev/video0");
    require_path(argument, "image");
    if (!is_folder(argument)) {
      files.push_back(argument);
      continue;
    }
    for (const std::string& name : names_in(argument)) {
      const std::string file = fs::path(argument) / name;
      if (is_folder(file)) log_info(fmt::format("Passing over the folder `{}`", visible(file)));
      if (video::names_video(file)) {
        log_info(fmt::format("Passing over the video `{}`: name it by itself", visible(file)));
        continue;
      }
      // By its name too, so that a broken one is reported.
      if (image_format(first_bytes(file, 12)) != ImageFormat::kUnknown ||
          (has_image_extension(file) && !is_folder(file)))
        files.push_back(file);
    }
  }
  if (files.empty())
    throw Error(fmt::format("there is no image in {}", quoted_list(arguments)),
                "name images, or the folder that holds them; videos are named one by one");
  return files;
}

class ImageRun {
 public:
  ImageRun(const TrainedModel& model, const NetState& state, NetRunner& runner, Arguments files)
      : model_(model),
        state_(state),
        runner_(runner),
        viewer_(model, state, runner),
        reader_(viewer_.reader()),
        files_(std::move(files)) {
    if (flag_was_given("to")) labels_.emplace();
    for (const std::string& file : files_) note_input(file);
    if (saves()) require_replaceable(results_path(), earlier_results());
  }

  void run() {
    Progress progress("Predicting", "images", std::ssize(files_));
    Json images = Json::array();
    std::optional<ImageLanes> lanes;
    std::optional<StopDeferred> stop;  // Ctrl-C leaves the results so far.
    if (saves()) stop.emplace();
    for (std::size_t i = 0; i < files_.size() && !(stop && StopDeferred::is_asked()); ++i) {
      // The first image shows what the net takes. A limit leaves no room for a second.
      if (!lanes && !images.empty() && !memory_limit() && !tiles_are_wanted())
        lanes.emplace(reader_, std::span(files_).subspan(i), runner_);
      if (std::optional<Json> result = predict(files_[i], lanes ? lanes->next() : std::nullopt))
        images.push_back(std::move(*result));
      progress.update(std::ssize(images) + std::ssize(faults_));
    }
    if (StopDeferred::is_asked()) log_info("Stopped after " + counted(std::ssize(images), "image"));
    if (images.empty() && faults_.empty()) return;
    if (images.empty()) throw Error(faults_);
    const Json result = {{"pictures", std::move(images)}};
    if (saves()) {
      write_file(results_path(), result.dump(1, ' ', false, Json::error_handler_t::replace) + "\n",
                 earlier_results());
      if (report_) report_->write_coco_results(fs::path(FLAGS_out) / "coco_results.json");
    }
    if (labels_) labels_->finish(viewer_.names());
    if (FLAGS_json) print_json(result);
    viewer_.explain_silence();
    if (faults_.empty()) return;
    if (FLAGS_out.empty()) throw Error(faults_);
    throw Error(faults_).with_note(
        fmt::format("the other images' results are in `{}`", saves() ? results_path() : FLAGS_out));
  }

 private:
  static bool saves() { return !FLAGS_out.empty() && !flag_was_given("to"); }
  static std::string results_path() { return fs::path(FLAGS_out) / "predictions.json"; }
  static Replaces earlier_results() { return Replaces::output_marked("{\n \"pictures\": ["); }

  std::optional<ImageLanes::Result> read_now(const std::string& file) {
    Image image;
    try {
      image = reader_.read(file, memory_limit());
    } catch (const Error& fault) {
      faults_.push_back(fault.diagnostics().front());
      return std::nullopt;
    }
    PreparedImage prepared = viewer_.prepare(file, image);
    return ImageLanes::Result{std::move(image), std::move(prepared)};
  }

  std::optional<Json> predict(const std::string& file, std::optional<ImageLanes::Result> read) {
    if (!read) read = read_now(file);
    if (!read) return std::nullopt;
    auto& [image, prepared, from_lane] = *read;
    const Blobs blobs = from_lane ? std::move(*from_lane) : runner_.run(prepared.inputs);
    const bool interprets = !flag_was_given("blobs");
    if (interprets && find_detections(blobs) != nullptr)
      return detect(file, image, viewer_.detections_in(file, image, blobs, prepared.frame));
    refuse_flags_of_detectors();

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
    const std::vector<ClassScore> best = viewer_.classes_in(output);
    std::string lines = visible(file);
    for (const ClassScore& one : best)
      lines +=
          fmt::format("\n  {:8.4f}  {}", one.score, visible(name_of(one.label, viewer_.names())));
    print_result(lines);
    return viewer_.as_json(best);
  }

  Json detect(const std::string& file, const Image& image, const std::vector<Detection>& found) {
    if (!report_) {
      const std::string database = saves() ? model_.test_database(state_) : "";
      report_.emplace(viewer_.names(), CocoIds(reader_.data().category_ids, database, files_));
    }
    if (labels_) labels_->add(file, dimensions_of(image), found);
    const std::string copy = output_for(file, kDrawnSuffix);
    if (image.channels == 3 || !saves()) return report_->add(file, image, found, copy);
    return report_->add(file, reader_.read_in_colour(file), found, copy);
  }

  const TrainedModel& model_;
  NetState state_;
  NetRunner& runner_;
  Viewer viewer_;
  const ImageInput& reader_;
  Arguments files_;
  std::optional<PredictedLabels> labels_;
  FileNames outputs_;
  std::optional<DetectionReport> report_;
  std::vector<Diagnostic> faults_;
};

}  // namespace

void predict_images(const TrainedModel& model, const NetState& state, NetRunner& runner,
                    const Arguments& arguments) {
  ImageRun(model, state, runner, image_files(arguments)).run();
}

}  // namespace lungo::tool
