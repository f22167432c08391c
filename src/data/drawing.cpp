#include "data/drawing.hpp"

#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <optional>
#include <sstream>
#include <utility>

namespace lungo {
namespace {

constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;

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

std::optional<std::string> in_ascii(std::string_view word) {
  // From U+00C0 to U+017F, which are 0xC3 0x80 to 0xC5 0xBF in UTF-8.
  constexpr std::string_view kPlainLetters =
      "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYTsaaaaaaaceeeeiiiidnooooo/ouuuuyty"
      "AaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGgGgGgHhHhIiIiIiIiIiJjJjKkkLlLlLlL"
      "lLlNnNnNnnNnOoOoOoOoRrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZzs";
  static_assert(kPlainLetters.size() == 192);
  std::string plain;
  for (std::size_t i = 0; i < word.size(); ++i) {
    const int byte = static_cast<unsigned char>(word[i]);
    if (byte >= ' ' && byte <= '~') {
      plain += word[i];
    } else if (byte >= 0xC3 && byte <= 0xC5 && i + 1 < word.size()) {
      plain += kPlainLetters[(byte - 0xC3) * 64 + (word[++i] & 0x3F)];
    } else {
      return std::nullopt;
    }
  }
  return plain;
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

  // Above the box, or inside it if that place is taken or off the image.
  cv::Rect place_for(const std::string& caption, const Box& box) {
    const cv::Size size = size_of(caption, scale_for(caption));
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

  void write(const std::string& caption, const cv::Rect& place, const cv::Scalar& colour) {
    const double scale = scale_for(caption);
    cv::rectangle(pixels_, place, colour, cv::FILLED);
    cv::putText(pixels_, caption, {place.x + 1, place.y + place.height * 3 / 4}, kFont, scale,
                ink_on(colour), stroke_for(scale), cv::LINE_AA);
  }

 private:
  static int stroke_for(double scale) { return std::max(cvRound(1.5 * scale), 1); }

  static cv::Size size_of(const std::string& caption, double scale) {
    int descent = 0;
    const cv::Size size = cv::getTextSize(caption, kFont, scale, stroke_for(scale), &descent);
    return {size.width + 2, size.height + descent + 2};
  }

  // Smaller for a caption that would be wider than the image, while it can still be read.
  double scale_for(const std::string& caption) const {
    const double usual = std::max(0.5 * zoom_, 0.35);
    const double fitting = usual * (pixels_.cols - 2) / size_of(caption, usual).width;
    return std::clamp(fitting, 0.3, usual);
  }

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

std::string drawable_caption(const std::string& caption, int label) {
  std::istringstream words(caption);
  std::string text;
  bool has_label = false;
  for (std::string word; words >> word;) {
    const std::optional<std::string> plain = in_ascii(word);
    if (!plain && std::exchange(has_label, true)) continue;
    if (!text.empty()) text += ' ';
    text += plain.value_or(fmt::format("#{}", label));
  }
  return text;
}

Image drawn(Image image, std::span<const Mark> marks) {
  image = with_channels(std::move(image), 3);
  Canvas canvas(image);
  for (const Mark& mark : marks) {
    if (mark.mask != nullptr) canvas.tint(*mark.mask, colour_of(mark.label));
  }
  struct Caption {
    std::string text;
    cv::Rect place;
    int label = 0;
  };
  std::vector<Caption> captions;
  for (const Mark& mark : marks) {
    canvas.frame(mark.box, colour_of(mark.label));
    const std::string text = drawable_caption(mark.caption, mark.label);
    if (!text.empty()) captions.push_back({text, canvas.place_for(text, mark.box), mark.label});
  }
  for (auto caption = captions.rbegin(); caption != captions.rend(); ++caption)
    canvas.write(caption->text, caption->place, colour_of(caption->label));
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
