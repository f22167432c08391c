#include "video/video.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>
#include <utility>

#include "base/library_folder.hpp"
#include "base/signals.hpp"
#include "data/file_tree.hpp"
#include "lungo/error.hpp"

namespace lungo::video {
namespace {

const Module& module() {
  const void* found = module_function("liblungo_ffmpeg.so", "lungo_video_module");
  if (found != nullptr) return *static_cast<const Module*>(found);
  throw Error(fmt::format("cannot load the video module: {}", dlerror()),
              "install FFmpeg's libraries; if Lungo was built without them, build it again");
}

bool has_video_extension(const std::string& name) {
  constexpr std::array kExtensions = {".3gp",  ".asf",  ".avi",  ".flv",   ".h264", ".h265",
                                      ".hevc", ".m2ts", ".m4v",  ".mjpeg", ".mjpg", ".mkv",
                                      ".mov",  ".mp4",  ".mpeg", ".mpg",   ".mts",  ".mxf",
                                      ".ogv",  ".ts",   ".webm", ".wmv",   ".y4m"};
  return std::ranges::count(kExtensions, extension_of(name)) > 0;
}

// A camera does not wait. Without this, a slow net would fall ever further behind it.
class NewestFrames final : public Reader {
 public:
  explicit NewestFrames(std::unique_ptr<Reader> source) : source_(std::move(source)) {
    const SignalsBlocked blocked;
    thread_ = std::jthread([this](const std::stop_token& stop) { read_until(stop); });
  }

  const StreamInfo& info() const override { return source_->info(); }
  std::string damage() const override { return source_->damage(); }

  std::optional<Frame> next() override {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return newest_ || has_ended_; });
    if (!newest_ && failure_) std::rethrow_exception(failure_);
    return std::exchange(newest_, std::nullopt);
  }

 private:
  void read_until(const std::stop_token& stop) {
    for (bool goes_on = true; goes_on; arrived_.notify_one()) {
      std::optional<Frame> frame;
      std::exception_ptr failure;
      try {
        frame = source_->next();
      } catch (...) {
        failure = std::current_exception();
      }
      goes_on = frame && !stop.stop_requested();
      const std::scoped_lock lock(mutex_);
      if (frame) newest_ = std::move(frame);
      has_ended_ = !goes_on;
      failure_ = failure;
    }
  }

  std::unique_ptr<Reader> source_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::optional<Frame> newest_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace

bool is_url(const std::string& source) {
  const auto scheme_end =
      std::ranges::find_if_not(source, [](unsigned char c) { return std::isalpha(c) != 0; });
  return scheme_end != source.begin() &&
         std::string_view(scheme_end, source.end()).starts_with("://");
}

bool is_camera(const std::string& source) {
  return source.starts_with("/dev/video") || source.starts_with("/dev/v4l/");
}

bool names_video(const std::string& source) {
  return is_url(source) || is_camera(source) || (has_video_extension(source) && !is_folder(source));
}

std::string shown_name(const std::string& source) {
  if (!is_url(source)) return source;
  const std::string scheme = source.substr(0, source.find("://") + 3);
  std::string rest = source.substr(scheme.size());
  if (rest.find('@') < rest.find_first_of("/?#")) rest.erase(0, rest.find('@') + 1);
  // People leave `/` and `@` in passwords as they are, so any part might be one.
  if (rest.find('@') != std::string::npos) return scheme + "camera";
  const std::string path = rest.substr(0, rest.find_first_of("?#"));
  const std::string host = path.substr(0, path.find('/'));
  const std::string file = path.substr(std::min(path.rfind('/'), path.size()));
  return scheme + host +
         (has_video_extension(file) && file.find('=') == std::string::npos ? file : "");
}

std::string stem_of(const std::string& source) {
  const std::filesystem::path name = shown_name(source);
  return has_video_extension(name) ? name.stem() : name.filename();
}

std::unique_ptr<Reader> open_reader(const std::string& source) {
  std::unique_ptr<Reader> reader = module().decode(source);
  return reader->info().is_live ? std::make_unique<NewestFrames>(std::move(reader))
                                : std::move(reader);
}

std::unique_ptr<Writer> open_writer(const std::string& path, const StreamInfo& like) {
  return module().encode(path, like);
}

}  // namespace lungo::video
