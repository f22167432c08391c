// The one symbol that liblungo looks for in this module, and what its two halves share.
#include <array>
#include <utility>

#include "lungo/error.hpp"
#include "video/ffmpeg/libraries.hpp"

namespace lungo::video {
namespace {

thread_local std::string logged_error;

void note_error(void* /*source*/, int level, const char* format, va_list arguments) {
  if (level > AV_LOG_ERROR || !logged_error.empty()) return;
  // Many cameras write notes beside the pixels that FFmpeg cannot read.
  const std::string_view message = format;
  if (message.starts_with("unable to decode APP fields") || message.starts_with("SEI type")) return;
  std::array<char, 200> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  logged_error = text.data();
  logged_error.erase(logged_error.find_last_not_of(". \n") + 1);
}

[[maybe_unused]] const bool kLogIsTaken = (av_log_set_callback(note_error), true);

}  // namespace

std::string reason_for(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  return text.data();
}

std::string take_logged_error() {
  return std::exchange(logged_error, {});
}

void convert(const AVFrame& from, AVFrame& to, Owned<SwsContext>& scaler) {
  scaler.reset(sws_getCachedContext(
      scaler.release(), from.width, from.height, static_cast<AVPixelFormat>(from.format), to.width,
      to.height, static_cast<AVPixelFormat>(to.format), SWS_BILINEAR, nullptr, nullptr, nullptr));
  if (!scaler)
    throw Error("FFmpeg cannot convert the video's pixels", "convert it to H.264 in yuv420p");
  constexpr int kUnchanged = 1 << 16;
  sws_setColorspaceDetails(scaler.get(), sws_getCoefficients(from.colorspace),
                           from.color_range == AVCOL_RANGE_JPEG ? 1 : 0,
                           sws_getCoefficients(to.colorspace),
                           to.color_range == AVCOL_RANGE_JPEG ? 1 : 0, 0, kUnchanged, kUnchanged);
  sws_scale(scaler.get(), from.data, from.linesize, 0, from.height, to.data, to.linesize);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const Module lungo_video_module{open_decoder, open_encoder};

}  // namespace lungo::video
