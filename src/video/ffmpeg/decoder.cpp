#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "video/ffmpeg/libraries.hpp"

extern "C" {
#include <libavdevice/avdevice.h>
}

namespace lungo::video {
namespace {

// No playlists, which would have other files or addresses opened.
constexpr const char* kContainers =
    "asf,avi,flv,live_flv,h264,hevc,jpeg_pipe,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,"
    "ogg,rtsp,v4l2,yuv4mpegpipe";
constexpr const char* kNetworkProtocols = "http,https,rtmp,rtmps,rtp,tcp,tls,udp";
constexpr std::chrono::seconds kLongestSilence{20};

const std::int32_t* display_matrix_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_MAJOR >= 61
  const AVPacketSideData* side =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  return side != nullptr ? reinterpret_cast<const std::int32_t*>(side->data) : nullptr;
#else
  return reinterpret_cast<const std::int32_t*>(
      av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr));
#endif
}

// As EXIF numbers it. Phones store their video as the sensor lay.
int orientation_of(const AVStream& stream) {
  const std::int32_t* matrix = display_matrix_of(stream);
  if (matrix == nullptr) return 1;
  const bool swaps_axes = std::abs(Index{matrix[1]}) > std::abs(Index{matrix[0]});
  const bool flips_across = matrix[swaps_axes ? 3 : 0] < 0;
  const bool flips_down = matrix[swaps_axes ? 1 : 4] < 0;
  return (swaps_axes ? 4 : 0) + (flips_down ? (flips_across ? 3 : 4) : (flips_across ? 2 : 1));
}

class Decoder final : public Reader {
 public:
  explicit Decoder(const std::string& source)
      : name_(visible(shown_name(source))), is_remote_(is_url(source)) {
    open_input(source);
    open_codec();
    const AVRational rate = av_guess_frame_rate(input_.get(), stream_, nullptr);
    if (rate.num > 0 && rate.den > 0) info_.rate = av_q2d(rate);
    if (input_->duration > 0)
      info_.frames =
          std::llround(static_cast<double>(input_->duration) / AV_TIME_BASE * info_.rate);
    // Any other stream may be a file, of which no frame may be dropped.
    info_.is_live =
        is_camera(source) || (is_remote_ && (is_format("rtsp") || is_format("mpjpeg") ||
                                             strncasecmp(source.c_str(), "rtmp", 4) == 0));
    orientation_ = orientation_of(*stream_);
    if (const AVRational aspect = av_guess_sample_aspect_ratio(input_.get(), stream_, nullptr);
        aspect.num > 0)
      info_.pixel_aspect = av_q2d(orientation_ > 4 ? av_inv_q(aspect) : aspect);
    // It has read ahead, in a short file to the end.
    is_cut_ = take_logged_error().starts_with("File ended prematurely");
  }

  const StreamInfo& info() const override { return info_; }
  std::string damage() const override { return damage_; }

  std::optional<Frame> next() override {
    while (!StopDeferred::is_asked()) {
      const int status = avcodec_receive_frame(codec_.get(), decoded_.get());
      if (status >= 0) return take_frame();
      if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) note_glitch(reason_for(status));
      if (has_read_all_) {
        check_length();
        break;
      }
      feed_codec();
    }
    return std::nullopt;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static int should_give_up(void* decoder) {
    const auto& self = *static_cast<const Decoder*>(decoder);
    return StopDeferred::is_asked() ||
                   (self.is_remote_ && Clock::now() - self.asked_ > kLongestSilence)
               ? 1
               : 0;
  }

  static std::string reason_or_silence(int status) {
    return status == AVERROR_EXIT ? "it does not answer" : reason_for(status);
  }

  bool is_format(std::string_view name) const { return input_->iformat->name == name; }

  void open_input(const std::string& source) {
    if (is_camera(source)) avdevice_register_all();
    AVFormatContext* input = avformat_alloc_context();
    if (is_camera(source))
      input->flags |= AVFMT_FLAG_NONBLOCK;  // Or one that stalls could not be left.
    input->interrupt_callback = {should_give_up, this};
    Settings settings = {{"format_whitelist", kContainers},
                         {"protocol_whitelist", is_remote_ ? kNetworkProtocols : "file"},
                         {"rtsp_flags", "prefer_tcp"},
                         {"tls_verify", "1"}};
    av_dict_set(settings.get(), "ca_file", std::getenv("SSL_CERT_FILE"), 0);
    std::string url = is_remote_ || is_camera(source) ? source : "file:" + source;
    for (std::size_t i = 0; is_remote_ && url[i] != ':'; ++i)
      url[i] = static_cast<char>(std::tolower(url[i]));
    int status = avformat_open_input(&input, url.c_str(),
                                     is_camera(source) ? av_find_input_format("v4l2") : nullptr,
                                     settings.get());
    input_.reset(input);
    // A camera's JPEGs have nothing to find, and would queue up meanwhile.
    if (status >= 0 && !is_format("mpjpeg")) status = avformat_find_stream_info(input, nullptr);
    if (status >= 0) return;
    // The log may repeat an address with its password.
    const std::string logged = take_logged_error();
    throw Error(
        fmt::format("cannot open `{}` as a video: {}", name_,
                    is_remote_ || logged.empty() ? reason_or_silence(status) : visible(logged)),
        is_remote_ || is_camera(source)
            ? "check that a player such as `ffplay` shows it"
            : "copy it again; an MP4 whose recording was cut off has no index, and cannot be read");
  }

  void open_codec() {
    const AVCodec* codec = nullptr;
    int status = av_find_best_stream(input_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0);
    if (status >= 0) {
      stream_ = input_->streams[status];
      codec_.reset(avcodec_alloc_context3(codec));
      avcodec_parameters_to_context(codec_.get(), stream_->codecpar);
      codec_->max_pixels = kMaxImagePixels;
      codec_->thread_count = 1;  // So that its log tells which frames are damaged.
      status = avcodec_open2(codec_.get(), codec, nullptr);
    }
    if (status == AVERROR_DECODER_NOT_FOUND) {
      const AVStream& stream =
          *input_
               ->streams[av_find_best_stream(input_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0)];
      throw Error(fmt::format("`{}` is in {}, which this FFmpeg cannot decode", name_,
                              avcodec_get_name(stream.codecpar->codec_id)),
                  "convert it to H.264");
    }
    if (status < 0)
      throw Error(
          fmt::format("`{}` has no video that can be decoded: {}", name_, reason_for(status)),
          "convert it to H.264");
  }

  void feed_codec() {
    asked_ = Clock::now();
    int status = av_read_frame(input_.get(), packet_.get());
    if (status == AVERROR(EAGAIN)) return std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (status < 0) {
      has_read_all_ = true;
      const std::string logged = take_logged_error();
      if (!logged.empty() && !is_remote_) note_damage(logged);
      if (status != AVERROR_EOF && !StopDeferred::is_asked())
        note_damage(reason_or_silence(status));
      avcodec_send_packet(codec_.get(), nullptr);
      return;
    }
    if (packet_->stream_index == stream_->index) {
      ++packets_;
      last_tick_ = packet_->dts;
      if ((packet_->flags & AV_PKT_FLAG_KEY) != 0) is_tainted_ = false;
      if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) note_glitch("a frame is incomplete");
      status = avcodec_send_packet(codec_.get(), packet_.get());
      if (const std::string logged = take_logged_error(); !logged.empty() || status < 0)
        note_glitch(logged.empty() ? reason_for(status) : logged);
    }
    av_packet_unref(packet_.get());
  }

  // It spoils frames up to the next key frame. A stream may begin between two of those, and a
  // camera's loses packets as a matter of course.
  void note_glitch(const std::string& reason) {
    is_tainted_ = true;
    if (!info_.is_live && (given_ > 0 || stream_->nb_frames > 0)) note_damage(reason);
  }

  void note_damage(const std::string& reason) {
    if (damage_.empty())
      damage_ = fmt::format("at {} ({})", format_duration(time_), visible(reason));
  }

  // A file that is cut between two frames ends as a whole one does.
  void check_length() {
    // An AVI has its index at the end, and counts even the frames that it leaves out.
    const bool is_short = is_format("avi") ? last_tick_ + 1 < stream_->nb_frames * 9 / 10
                                           : packets_ < avformat_index_get_entries_count(stream_);
    if (is_short || is_cut_) note_damage("its header promises more frames");
  }

  double time_of_frame() {
    const double after_last = given_ == 0 ? 0 : time_ + 1 / info_.rate;
    // A camera's JPEGs have no times but those at which they come.
    const bool goes_by_clock = info_.is_live && is_format("mpjpeg");
    if (!goes_by_clock && decoded_->best_effort_timestamp == AV_NOPTS_VALUE) return after_last;
    const double stamp =
        goes_by_clock
            ? std::chrono::duration<double>(Clock::now().time_since_epoch()).count()
            : static_cast<double>(decoded_->best_effort_timestamp) * av_q2d(stream_->time_base);
    // Recordings that have been joined start again.
    if (given_ == 0 || stamp - origin_ <= time_) origin_ = stamp - after_last;
    return stamp - origin_;
  }

  Frame take_frame() {
    if (decoded_->decode_error_flags != 0 || (decoded_->flags & AV_FRAME_FLAG_CORRUPT) != 0)
      note_glitch("a frame cannot be decoded");
    Image image(decoded_->width, decoded_->height, 3);
    // FFmpeg's vector code writes beyond a row, so it gets a frame of its own.
    if (colours_->width != image.width || colours_->height != image.height) {
      av_frame_unref(colours_.get());
      colours_->width = image.width;
      colours_->height = image.height;
      colours_->format = AV_PIX_FMT_BGR24;
      if (av_frame_get_buffer(colours_.get(), 0) < 0) throw std::bad_alloc();
    }
    convert(*decoded_, *colours_, scaler_);
    for (Index y = 0; y < image.height; ++y)
      std::copy_n(colours_->data[0] + y * colours_->linesize[0], image.width * 3, image.row(y));
    time_ = time_of_frame();
    return {upright(std::move(image), orientation_), given_++, time_, is_tainted_};
  }

  struct CloseInput {
    void operator()(AVFormatContext* input) const { avformat_close_input(&input); }
  };

  std::string name_;
  bool is_remote_;
  Clock::time_point asked_ = Clock::now();
  std::unique_ptr<AVFormatContext, CloseInput> input_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext> codec_;
  Owned<AVPacket> packet_{av_packet_alloc()};
  Owned<AVFrame> decoded_{av_frame_alloc()};
  Owned<AVFrame> colours_{av_frame_alloc()};
  Owned<SwsContext> scaler_;
  StreamInfo info_;
  int orientation_ = 1;

  Index given_ = 0;
  double origin_ = 0;
  double time_ = 0;  // Of the latest frame.
  Index packets_ = 0;
  Index last_tick_ = 0;
  bool is_cut_ = false;
  bool has_read_all_ = false;
  bool is_tainted_ = false;
  std::string damage_;
};

}  // namespace

std::unique_ptr<Reader> open_decoder(const std::string& source) {
  return std::make_unique<Decoder>(source);
}

}  // namespace lungo::video
