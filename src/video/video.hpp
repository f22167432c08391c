// Video files and cameras, through the module in ffmpeg/.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "data/image.hpp"

namespace lungo::video {

struct Frame {
  Image image;       ///< Upright.
  Index number = 0;  ///< From 0. Those of a camera may skip.
  double time = 0;   ///< In seconds from the first.
  bool is_damaged = false;
};

struct StreamInfo {
  double rate = 25;  ///< Frames a second.
  Index frames = 0;  ///< About so many, if that is known.
  bool is_live = false;
  double pixel_aspect = 1;
};

class Reader {
 public:
  virtual ~Reader() = default;
  virtual const StreamInfo& info() const = 0;
  /// Nothing at the end, or once a StopDeferred has been asked. It goes on past damage, if it can.
  virtual std::optional<Frame> next() = 0;
  /// After the end: the first damage that it met, as "at 0:12 (...)". Empty if there was none.
  virtual std::string damage() const = 0;
};

/// Near the start of what a Writer writes. FFmpeg does not carry it into a copy.
constexpr const char* kWriterMark = "Drawn by Lungo";

/// An MP4 in fragments, which plays as far as it got even if the process is killed.
class Writer {
 public:
  virtual ~Writer() = default;
  /// All are brought to the size of the first.
  virtual void write(const Image& image, double time) = 0;
  virtual void finish() = 0;
};

bool is_url(const std::string& source);
bool is_camera(const std::string& source);
/// Either of those, or a file with a video's extension.
bool names_video(const std::string& source);
/// Of a URL, only the host and a video file's name: cameras take passwords in all its other parts.
std::string shown_name(const std::string& source);
/// From that, to name its results.
std::string stem_of(const std::string& source);

/// Of a live source, it gives the newest frame and drops those that the caller has had no time for.
std::unique_ptr<Reader> open_reader(const std::string& source);
/// It creates the file, which must not exist.
std::unique_ptr<Writer> open_writer(const std::string& path, const StreamInfo& like);

/// What liblungo_ffmpeg.so offers, as `lungo_video_module`.
struct Module {
  decltype(&open_reader) decode;
  decltype(&open_writer) encode;
};

}  // namespace lungo::video
