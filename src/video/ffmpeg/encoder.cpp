#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "video/ffmpeg/libraries.hpp"

namespace lungo::video {
namespace {

constexpr AVRational kTick{1, 60000};  // MPEG-4 allows none finer than 1/65535.

// Browsers play only H.264, which not every FFmpeg can write.
const AVCodec* best_encoder() {
  for (const char* name : {"libx264", "libopenh264", "mpeg4"}) {
    if (const AVCodec* codec = avcodec_find_encoder_by_name(name)) return codec;
  }
  throw Error("this FFmpeg writes neither H.264 nor MPEG-4", "install one that does");
}

class Encoder final : public Writer {
 public:
  Encoder(std::string path, const StreamInfo& like) : path_(std::move(path)), like_(like) {}

  void write(const Image& image, double time) override {
    if (!output_) open(image);
    const Owned<AVFrame> given(av_frame_alloc());
    given->width = image.width;
    given->height = image.height;
    given->format = AV_PIX_FMT_BGR24;
    require(av_frame_get_buffer(given.get(), 0));  // With the padding that vector code reads.
    for (Index y = 0; y < image.height; ++y)
      std::copy_n(image.row(y), image.width * 3, given->data[0] + y * given->linesize[0]);
    require(av_frame_make_writable(frame_.get()));
    convert(*given, *frame_, scaler_);
    frame_->pts = tick_ = std::max<Index>(std::llround(time * kTick.den), tick_ + 1);
    encode(frame_.get());
  }

  void finish() override {
    if (!output_) return;
    encode(nullptr);
    require(av_write_trailer(output_.get()));
    require(avio_closep(&output_->pb));
  }

 private:
  void require(int status) const {
    if (status >= 0) return;
    throw Error(fmt::format("cannot write `{}`: {}", visible(path_), reason_for(status)),
                "free some space, or choose another `--out`");
  }

  void open_codec(const Image& first) {
    constexpr double kBitsForPixel = 0.25;  // Enough for thin lines. x264 goes by quality instead.
    codec_.reset(avcodec_alloc_context3(best_encoder()));
    // Colour is stored for each two rows and columns.
    codec_->width = frame_->width = std::max(first.width + first.width % 2, 16);
    codec_->height = frame_->height = std::max(first.height + first.height % 2, 16);
    frame_->format = codec_->pix_fmt = AV_PIX_FMT_YUV420P;
    codec_->colorspace = frame_->colorspace = AVCOL_SPC_SMPTE170M;
    codec_->time_base = kTick;
    codec_->framerate = av_d2q(like_.rate, kTick.den);
    codec_->sample_aspect_ratio = av_d2q(like_.pixel_aspect, 255);
    codec_->gop_size = static_cast<int>(std::clamp(like_.rate, 1.0, 120.0));
    codec_->bit_rate =
        std::llround(kBitsForPixel * codec_->width * codec_->height * std::min(like_.rate, 120.0));
    codec_->max_b_frames = 0;
    codec_->thread_count = 1;  // The net has the cores.
    codec_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    Settings settings = {{"preset", "superfast"}, {"crf", "23"}};
    require(avcodec_open2(codec_.get(), nullptr, settings.get()));
    require(av_frame_get_buffer(frame_.get(), 0));
  }

  void open(const Image& first) {
    open_codec(first);
    const std::string url = "file:" + path_;
    AVFormatContext* output = nullptr;
    require(avformat_alloc_output_context2(&output, nullptr, "mp4", url.c_str()));
    output_.reset(output);
    AVStream* stream = avformat_new_stream(output, nullptr);
    require(avcodec_parameters_from_context(stream->codecpar, codec_.get()));
    stream->time_base = kTick;
    stream->avg_frame_rate = codec_->framerate;
    stream->sample_aspect_ratio = codec_->sample_aspect_ratio;
    av_dict_set(&output->metadata, "encoding_tool", kWriterMark, 0);
    require(avio_open(&output->pb, url.c_str(), AVIO_FLAG_WRITE));
    Settings settings = {{"movflags", "frag_keyframe+empty_moov+default_base_moof"},
                         {"flush_packets", "1"}};
    require(avformat_write_header(output, settings.get()));
  }

  void encode(const AVFrame* frame) {
    require(avcodec_send_frame(codec_.get(), frame));
    int status = 0;
    while ((status = avcodec_receive_packet(codec_.get(), packet_.get())) >= 0) {
      packet_->duration = std::llround(kTick.den / like_.rate);
      av_packet_rescale_ts(packet_.get(), kTick, output_->streams[0]->time_base);
      require(av_interleaved_write_frame(output_.get(), packet_.get()));
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) require(status);
    take_logged_error();  // It is no damage of the input.
  }

  struct CloseOutput {
    void operator()(AVFormatContext* output) const {
      avio_closep(&output->pb);
      avformat_free_context(output);
    }
  };

  std::string path_;
  StreamInfo like_;
  Owned<AVCodecContext> codec_;
  std::unique_ptr<AVFormatContext, CloseOutput> output_;
  Owned<AVFrame> frame_{av_frame_alloc()};
  Owned<AVPacket> packet_{av_packet_alloc()};
  Owned<SwsContext> scaler_;
  Index tick_ = -1;
};

}  // namespace

std::unique_ptr<Writer> open_encoder(const std::string& path, const StreamInfo& like) {
  return std::make_unique<Encoder>(path, like);
}

}  // namespace lungo::video
