#include "data/drawing.hpp"

#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <sstream>
#include <utility>

#include "base/library_folder.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/fonts/fonts.hpp"

namespace lungo {
namespace {

// Steps of the golden ratio keep any run of labels far apart in hue.
cv::Scalar colour_of(int label) {
  const double hue = 6 * std::fmod(0.35 + std::abs(0.6180339887 * (label - 1.0)), 1.0);
  const double brightest = label / 5 % 2 == 0 ? 255 : 190;
  const auto channel = [&](double offset) {
    const double k = std::fmod(offset + hue, 6);
    return brightest * (1 - 0.9 * std::clamp(std::min(k, 4 - k), 0.0, 1.0));
  };
  return {channel(1), channel(3), channel(5)};
}

cv::Scalar ink_on(const cv::Scalar& colour) {
  return cv::Scalar::all(0.114 * colour[0] + 0.587 * colour[1] + 0.299 * colour[2] > 130 ? 0 : 255);
}

// Without a font for it, a caption is drawn in OpenCV's strokes, which have only ASCII. The label
// then stands for the other words: "猫 0.93" is "#3 0.93".
cv::Mat lettering(const Mark& mark, int size) {
  static const auto kRender = reinterpret_cast<decltype(&lungo_render_text)>(
      module_function("liblungo_fonts.so", "lungo_render_text"));
  if (Image ink; kRender != nullptr && kRender(composed(visible(mark.caption)), size, ink))
    return cv::Mat(ink.height, ink.width, CV_8U, ink.pixels.data()).clone();
  std::istringstream words(visible(mark.caption.substr(0, 200)));
  std::string text;
  bool has_label = false;
  for (std::string word; words >> word;) {
    const bool is_ascii = std::ranges::all_of(word, [](unsigned char c) { return c < 128; });
    if (!is_ascii && std::exchange(has_label, true)) continue;
    if (!text.empty()) text += ' ';
    text += is_ascii ? word : fmt::format("#{}", mark.label);
  }
  const double scale = size / 30.0;
  const int stroke = std::max(size / 16, 1);
  const int width = cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, scale, stroke, nullptr).width;
  cv::Mat ink = cv::Mat::zeros(size * 7 / 5, width + 2, CV_8U);
  cv::putText(ink, text, {1, size}, cv::FONT_HERSHEY_SIMPLEX, scale, 255, stroke, cv::LINE_AA);
  return ink;
}

class Canvas {
 public:
  explicit Canvas(Image& image)
      : pixels_(image.height, image.width, CV_8UC3, image.pixels.data()),
        zoom_(std::sqrt(static_cast<double>(image.width) * image.height) / 600) {}

  void tint(const Mask& mask, const cv::Scalar& colour) {
    std::vector<std::uint8_t> rows = mask.pixels();
    cv::Mat inside;
    cv::resize(cv::Mat(mask.height, mask.width, CV_8U, rows.data()) * 255, inside, pixels_.size());
    inside = inside > 127;
    const cv::Rect area = cv::boundingRect(inside);
    if (area.empty()) return;
    const cv::Mat tinted = pixels_(area) * 0.55 + colour * 0.45;
    tinted.copyTo(pixels_(area), inside(area));
  }

  void frame(const Box& box, const cv::Scalar& colour) {
    cv::rectangle(pixels_, corner(box.xmin, box.ymin), corner(box.xmax - 1, box.ymax - 1), colour,
                  std::max(cvRound(2 * zoom_), 1));
  }

  // Smaller for a caption that would be wider than the image, while it can still be read.
  cv::Mat caption_of(const Mark& mark) const {
    const int usual = std::max(cvRound(15 * zoom_), 11);
    const cv::Mat ink = lettering(mark, usual);
    if (ink.cols <= pixels_.cols) return ink;
    return lettering(mark, std::max(usual * pixels_.cols / ink.cols, 9));
  }

  // Above the box, or inside it if that place is taken or off the image.
  cv::Rect place_for(cv::Size size, const Box& box) {
    const cv::Point top = corner(box.xmin, box.ymin);
    const int bottom = corner(box.xmin, box.ymax).y;
    const int left = std::max(std::min(top.x, pixels_.cols - size.width), 0);
    const auto at = [&](int y) {
      return cv::Rect({left, std::max(std::min(y, pixels_.rows - size.height), 0)}, size);
    };
    for (const int y : {top.y - size.height, top.y, bottom - size.height}) {
      const auto meets = [&](const cv::Rect& other) { return !(at(y) & other).empty(); };
      if (y >= 0 && std::none_of(taken_.begin(), taken_.end(), meets))
        return taken_.emplace_back(at(y));
    }
    return taken_.emplace_back(at(top.y - size.height));
  }

  void write(const cv::Mat& ink, const cv::Rect& place, const cv::Scalar& colour) {
    const cv::Scalar change = (ink_on(colour) - colour) / 255;
    for (int y = 0; y < std::min(ink.rows, pixels_.rows); ++y) {
      for (int x = 0; x < std::min(ink.cols, pixels_.cols); ++x) {
        const cv::Scalar mix = colour + change * static_cast<double>(ink.at<std::uint8_t>(y, x));
        pixels_.at<cv::Vec3b>(place.y + y, place.x + x) = cv::Vec3d(mix.val);
      }
    }
  }

 private:
  cv::Point corner(float x, float y) const {
    const auto within = [](float value, int size) {
      return value > 0 ? cvRound(std::min(value, static_cast<float>(size - 1))) : 0;
    };
    return {within(x, pixels_.cols), within(y, pixels_.rows)};
  }

  cv::Mat pixels_;
  double zoom_;
  std::vector<cv::Rect> taken_;
};

}  // namespace

Image drawn(Image image, std::span<const Mark> marks) {
  image = with_channels(std::move(image), 3);
  Canvas canvas(image);
  for (const Mark& mark : marks) {
    if (mark.mask != nullptr) canvas.tint(*mark.mask, colour_of(mark.label));
  }
  std::deque<std::tuple<cv::Mat, cv::Rect, int>> captions;
  for (const Mark& mark : marks) {
    canvas.frame(mark.box, colour_of(mark.label));
    if (trimmed(mark.caption).empty()) continue;
    const cv::Mat ink = canvas.caption_of(mark);
    captions.emplace_front(ink, canvas.place_for(ink.size(), mark.box), mark.label);
  }
  for (const auto& [ink, place, label] : captions) canvas.write(ink, place, colour_of(label));
  return image;
}

Image with_objects(Image image, const AnnotatedRecord& record,
                   const std::vector<std::string>& class_names) {
  constexpr int kReadableSide = 512;
  const int labelled_width = record.width > 0 ? record.width : image.width;
  const int labelled_height = record.width > 0 ? record.height : image.height;
  if (const int zoom = kReadableSide / std::max(image.width, image.height); zoom > 1)
    image = resized(image, image.width * zoom, image.height * zoom);
  std::deque<Mask> masks;
  std::vector<Mark> marks;
  for (const Object& object : record.objects) {
    std::string caption = object.label >= 0 && object.label < std::ssize(class_names)
                              ? class_names[object.label]
                              : "";
    if (caption.empty()) caption = std::to_string(object.label);
    if (object.difficult) caption += object.crowd ? " (crowd)" : " (difficult)";
    marks.push_back(
        {object.box.scaled(static_cast<float>(image.width), static_cast<float>(image.height)),
         object.label, caption,
         object.has_outline() ? &masks.emplace_back(object.outline(labelled_width, labelled_height))
                              : nullptr});
  }
  return drawn(std::move(image), marks);
}

}  // namespace lungo
