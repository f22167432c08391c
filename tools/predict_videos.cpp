#include "predict_videos.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "detection_report.hpp"
#include "flags.hpp"
#include "output_files.hpp"
#include "predict/detector.hpp"
#include "video/tracker.hpp"
#include "video/video.hpp"
#include "viewer.hpp"

DEFINE_bool(track, false, "In a video, give each object an id that it keeps from frame to frame");

namespace lungo::tool {
namespace {

bool is_drawn_video(const std::string& path) {
  return first_bytes(path, 4096).find(video::kWriterMark) != std::string::npos;
}

// Empty, unless it holds a video's results.
std::string source_named_in(const std::string& lines) {
  const std::string start = first_bytes(lines, PATH_MAX);
  if (!start.starts_with("{\"frame\":")) return {};
  const auto line =
      nlohmann::json::parse(start.substr(0, start.find(",\"width\":")) + "}", nullptr, false);
  return line.contains("file") && line["file"].is_string() ? line["file"] : "";
}

std::string as_text(double time, const std::vector<Mark>& marks) {
  std::string text = fmt::format("{:9.2f} s", time);
  for (const Mark& mark : marks)
    text += (&mark == marks.data() ? "  " : ", ") + visible(mark.caption);
  return text;
}

// They are written in place, and not aside, so that whatever ends the run leaves them.
class VideoFiles {
 public:
  /// Throws Error if either is in the way. A file can be run again, and what a camera saw cannot.
  VideoFiles(const std::string& stem, const std::string& source)
      : lines_path_(stem + ".jsonl"), video_path_(stem + ".drawn.mp4") {
    std::error_code is_none;
    const bool is_file = std::filesystem::is_regular_file(source, is_none);
    const auto is_of_source = [&](const std::string& lines) {
      return is_file && std::filesystem::equivalent(source_named_in(lines), source, is_none);
    };
    require_replaceable(lines_path_, {is_of_source});
    require_replaceable(video_path_, is_file ? Replaces{is_drawn_video} : Replaces());
  }

  void add(const std::string& line, const Image& drawing, double time,
           const video::StreamInfo& info) {
    if (!video_) {
      for (const std::string& earlier : {lines_path_, video_path_})
        std::filesystem::remove(earlier);
      lines_.open(lines_path_);
      video_ = video::open_writer(video_path_, info);
    }
    if (!(lines_ << line << '\n' << std::flush)) {
      throw Error(fmt::format("cannot write `{}`: {}", visible(lines_path_),
                              std::generic_category().message(errno)),
                  "free some space, or choose another `--out`");
    }
    video_->write(drawing, time);
  }

  void finish() {
    if (video_) video_->finish();
    video_.reset();
    lines_.close();
  }
  std::string names() const {
    return fmt::format("`{}` and `{}`", visible(lines_path_), visible(video_path_));
  }

 private:
  std::string lines_path_;
  std::string video_path_;
  std::ofstream lines_;
  std::unique_ptr<video::Writer> video_;
};

class VideoRun {
 public:
  /// `files` is null if nothing is saved.
  VideoRun(Viewer& viewer, NetRunner& runner, const std::string& source, VideoFiles* files)
      : viewer_(viewer),
        runner_(runner),
        name_(video::shown_name(source)),
        reader_(video::open_reader(source)),
        files_(files) {
    if (FLAGS_track) tracker_.emplace(reader_->info().rate);
  }

  /// Returns what is wrong with the source.
  std::optional<Diagnostic> run() {
    const video::StreamInfo& info = reader_->info();
    if (info.is_live) log_info(fmt::format("{} is live. Ctrl-C stops it", visible(name_)));
    Progress progress("Predicting", "frames", info.frames);
    Index frames = 0;
    Index dropped = 0;
    while (const std::optional<video::Frame> frame = reader_->next()) {
      predict(*frame);
      dropped = frame->number - frames;
      progress.update(++frames);
    }
    if (files_) files_->finish();

    std::string outcome = counted(frames, "frame");
    if (dropped > 0) outcome += fmt::format(" (the net had no time for {} more)", dropped);
    if (tracker_) outcome += " and " + counted(last_track_, "track");
    if (files_ && frames > 0) outcome += ", in " + files_->names();
    log_info(fmt::format("{}: {}", visible(name_), outcome));
    const std::string damage = reader_->damage();
    if (damage.empty() && (frames > 0 || StopDeferred::is_asked())) return std::nullopt;
    if (frames == 0)
      return Diagnostic{fmt::format("`{}` has no frame that can be decoded", visible(name_)),
                        {},
                        {},
                        video::is_url(name_) ? "if it is a file, download it first"
                                             : "check that a player shows it"};
    return Diagnostic{fmt::format("`{}` {} {}", visible(name_),
                                  info.is_live ? "broke off" : "is damaged", damage),
                      {},
                      {"all that could be read has its results: " + outcome},
                      info.is_live ? "check the camera and its connection"
                                   : "copy the file again, if there is a whole one"};
  }

 private:
  using Json = nlohmann::ordered_json;

  void predict(const video::Frame& frame) {
    std::optional<Image> grey;
    if (viewer_.reader().channels() == 1) grey = with_channels(frame.image, 1);
    const Image& image = grey ? *grey : frame.image;
    const PreparedImage prepared = viewer_.prepare(name_, image);
    const Blobs blobs = runner_.run(prepared.inputs);
    Json line = {{"frame", frame.number},
                 {"time", std::round(frame.time * 1e4) / 1e4},
                 {"file", name_},
                 {"width", image.width},
                 {"height", image.height}};
    if (frame.is_damaged) line["damaged"] = true;
    ShownDetections shown(image);
    if (find_detections(blobs) != nullptr) {
      detect(frame.number,
             viewer_.detections_in(name_, image, blobs, prepared.frame,
                                   tracker_ ? video::Tracker::kLeastScore : 1),
             shown);
      line["detections"] = std::move(shown.json);
    } else {
      line["classes"] = classify(image, blobs, shown);
    }
    give(frame, line.dump(-1, ' ', false, Json::error_handler_t::replace), shown.marks);
  }

  void detect(Index frame, const std::vector<Detection>& found, ShownDetections& shown) {
    std::vector<video::Sighting> sightings;
    for (const Detection& one : found)
      sightings.push_back({one.box, one.label, one.score, viewer_.reaches_threshold(one)});
    const auto ids = tracker_ ? tracker_->follow(frame, sightings)
                              : std::vector<std::optional<Index>>(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (!ids[i] && !sightings[i].is_sure) continue;
      Json& entry = shown.add(found[i], name_of(found[i].label, viewer_.names()), ids[i]);
      if (tracker_) entry["id"] = ids[i] ? Json(*ids[i]) : Json();
      last_track_ = std::max(last_track_, ids[i].value_or(0));
    }
  }

  Json classify(const Image& image, const Blobs& blobs, ShownDetections& shown) const {
    refuse_flags_of_detectors();
    const Blobs::value_type* scores = find_class_scores(blobs);
    if (scores == nullptr)
      throw Error("the net gives neither detections nor class scores",
                  "give it images, for its outputs as they are");
    const std::vector<ClassScore> best = viewer_.classes_in(*scores);
    const Box whole{0, 0, static_cast<float>(image.width), static_cast<float>(image.height)};
    shown.add({static_cast<int>(best[0].label), best[0].score, whole},
              name_of(best[0].label, viewer_.names()));
    return viewer_.as_json(best);
  }

  void give(const video::Frame& frame, const std::string& line, const std::vector<Mark>& marks) {
    if (files_) files_->add(line, drawn(frame.image, marks), frame.time, reader_->info());
    if (files_ && !FLAGS_json) return;
    Progress::clear_line();
    fmt::print("{}\n", FLAGS_json ? line : as_text(frame.time, marks));
    std::fflush(stdout);
  }

  Viewer& viewer_;
  NetRunner& runner_;
  std::string name_;
  std::unique_ptr<video::Reader> reader_;
  VideoFiles* files_;
  std::optional<video::Tracker> tracker_;
  Index last_track_ = 0;
};

}  // namespace

void predict_videos(const TrainedModel& model, const NetState& state, NetRunner& runner,
                    const Arguments& sources) {
  for (const char* flag : {"to", "blobs", "pixel_range"}) {
    if (flag_was_given(flag))
      throw UsageError(fmt::format("`--{}` is for images, and not for a video", flag));
  }
  for (const std::string& source : sources) {
    if (video::is_url(source) && has_image_extension(source))
      throw UsageError("an address is taken for a video or a camera", "download the image first");
    if (video::is_url(source)) continue;
    require_path(source, video::is_camera(source) ? "camera" : "video");
    note_input(source);
  }
  FileNames names;
  std::vector<std::optional<VideoFiles>> files(sources.size());
  for (std::size_t i = 0; i < sources.size() && !FLAGS_out.empty(); ++i) {
    files[i].emplace(std::filesystem::path(FLAGS_out) / names.for_name(video::stem_of(sources[i])),
                     sources[i]);
  }

  Viewer viewer(model, state, runner);
  std::vector<Diagnostic> faults;
  const StopDeferred stop;  // Ctrl-C is how a camera is stopped, and the files are finished first.
  for (std::size_t i = 0; i < sources.size() && !StopDeferred::is_asked(); ++i) {
    std::optional<VideoRun> run;
    try {
      run.emplace(viewer, runner, sources[i], files[i] ? &*files[i] : nullptr);
    } catch (const Error& fault) {
      faults.push_back(fault.diagnostics().front());
    }
    if (const auto fault = run ? run->run() : std::nullopt) faults.push_back(*fault);
  }
  viewer.explain_silence();
  if (faults.empty()) return;
  if (!StopDeferred::is_asked()) throw Error(faults);
  for (const Diagnostic& fault : faults)
    log_warning(fault);  // The signal is about to end the process.
}

}  // namespace lungo::tool
