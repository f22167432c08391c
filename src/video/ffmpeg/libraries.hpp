// Owners of FFmpeg's objects, and what its reader and its writer share.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

#include "video/video.hpp"

namespace lungo::video {

struct Release {
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
};
template <typename T>
using Owned = std::unique_ptr<T, Release>;

class Settings {
 public:
  Settings(std::initializer_list<std::pair<const char*, const char*>> entries) {
    for (const auto& [key, value] : entries) av_dict_set(&dictionary_, key, value, 0);
  }
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;
  ~Settings() { av_dict_free(&dictionary_); }

  AVDictionary** get() { return &dictionary_; }

 private:
  AVDictionary* dictionary_ = nullptr;
};

/// For one of FFmpeg's negative statuses.
std::string reason_for(int status);
/// The first error that FFmpeg has logged in this thread since the last call. Much damage shows in
/// no other way. Nothing of its log is printed.
std::string take_logged_error();

/// Brings `from` to the size and the format of `to`, each with its own colour space and range.
void convert(const AVFrame& from, AVFrame& to, Owned<SwsContext>& scaler);

std::unique_ptr<Reader> open_decoder(const std::string& source);
std::unique_ptr<Writer> open_encoder(const std::string& path, const StreamInfo& like);

}  // namespace lungo::video
