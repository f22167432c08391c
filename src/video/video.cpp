#include "video/video.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <condition_variable>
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
  const std::size_t letters = source.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  return letters > 0 && letters != std::string::npos && source.substr(letters).starts_with("://");
}

bool is_camera(const std::string& source) {
  return source.starts_with("/dev/video") || source.starts_with("/dev/v4l/");
}

bool names_video(const std::string& source) {
  constexpr std::array kExtensions = {".3gp",  ".asf",  ".avi",  ".flv",   ".h264", ".h265",
                                      ".hevc", ".m2ts", ".m4v",  ".mjpeg", ".mjpg", ".mkv",
                                      ".mov",  ".mp4",  ".mpeg", ".mpg",   ".mts",  ".mxf",
                                      ".ogv",  ".ts",   ".webm", ".wmv",   ".y4m"};
  return is_url(source) || is_camera(source) ||
         (std::ranges::count(kExtensions, extension_of(source)) > 0 && !is_folder(source));
}

std::string shown_name(const std::string& source) {
  if (!is_url(source)) return source;
  const std::size_t start = source.find("://") + 3;
  // People leave `/`, `?` and `@` in passwords as they are, and some cameras take theirs in the
  // path.
  const bool has_login = source.find('@') < source.find('/', start) ||
                         source.find(':', start) < source.find('/', start);
  std::string rest = source.substr(start);
  if (has_login) rest.erase(0, rest.rfind('@') + 1);
  return source.substr(0, start) + rest.substr(0, rest.find_first_of("?&;#="));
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
