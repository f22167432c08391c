#include "train/logs/test_images.hpp"

#include <fmt/core.h>

#include <deque>
#include <map>

#include "data/database.hpp"
#include "data/drawing.hpp"
#include "data/text_codes.hpp"
#include "eval/evaluator.hpp"
#include "eval/stored_images.hpp"

namespace lungo {
namespace {

constexpr int kDetectorSide = 560;
constexpr int kClassifierSide = 160;
constexpr float kLeastScore = 0.25F;
constexpr int kDetectorQuality = 85;

std::string encoded(const Image& image) {
  return to_base64(encode_jpeg(image, kDetectorQuality));
}

std::string title_of(Index record, const std::string& file_name) {
  return file_name.empty() ? fmt::format("record {}", record) : file_name;
}

// "2 cat, 1 dog"
template <typename Labelled>
std::string tally_of(const std::vector<Labelled>& all, const std::vector<std::string>& names) {
  std::map<int, int> counts;
  for (const Labelled& one : all) ++counts[one.label];
  std::string text;
  for (const auto& [label, count] : counts)
    text += fmt::format("{}{} × {}", text.empty() ? "" : ", ", count, class_name(names, label));
  return text.empty() ? "nothing" : text;
}

TestImage image_of(const Detected& sample, const AnnotatedRecord& record,
                   const std::vector<std::string>& names) {
  const Image stored = image_in(record.datum);
  const Image shown = with_longer_side(stored, kDetectorSide);
  const float scale =
      static_cast<float>(kDetectorSide) / static_cast<float>(std::max(stored.width, stored.height));
  std::deque<Mask> masks;
  std::vector<Mark> marks;
  for (const Detection& each : sample.found) {
    if (each.score < kLeastScore) break;
    const Box box = each.box.scaled(scale, scale);
    marks.push_back(
        {box, each.label, fmt::format("{} {:.2f}", class_name(names, each.label), each.score),
         each.mask ? &masks.emplace_back(each.mask->pasted(box, shown.width, shown.height))
                   : nullptr});
  }
  return {title_of(sample.record, record.file_name), tally_of(record.objects, names),
          fmt::format("{} with a score of {} or more", tally_of(marks, names), kLeastScore),
          encoded(with_objects(shown, record, names)), encoded(drawn(shown, marks))};
}

}  // namespace

std::vector<TestImage> images_of(const std::vector<Classified>& samples, const Params& layer) {
  const StoredImages stored(layer);
  std::vector<TestImage> images;
  for (const Classified& sample : samples) {
    std::optional<Image> image = stored.image(sample.record);
    if (!image) continue;
    if (std::max(image->width, image->height) > kClassifierSide)
      image = with_longer_side(*image, kClassifierSide);
    images.push_back({.title = stored.name(sample.record),
                      .ground_truth = class_name(stored.class_names(), sample.ground_truth),
                      .predicted = class_name(stored.class_names(), sample.predicted),
                      .image = to_base64(encode_jpeg(*image)),
                      .is_wrong = sample.ground_truth != sample.predicted});
  }
  return images;
}

std::vector<TestImage> images_of(const std::vector<Detected>& samples, const Params& layer,
                                 const std::vector<std::string>& class_names) {
  const Database database(layer.child("data_param").path("source"));
  std::vector<TestImage> images;
  for (const Detected& sample : samples) {
    images.push_back(
        image_of(sample, parse_annotated(database.record(sample.record).value), class_names));
  }
  return images;
}

}  // namespace lungo
