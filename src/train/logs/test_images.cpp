#include "train/logs/test_images.hpp"

#include <fmt/core.h>

#include <deque>
#include <map>

#include "data/class_names.hpp"
#include "data/database.hpp"
#include "data/drawing.hpp"
#include "data/image_files.hpp"
#include "data/image_list.hpp"
#include "data/text_codes.hpp"
#include "eval/evaluator.hpp"
#include "layer/registry.hpp"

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

bool has_stored_images(const std::string& layer_type) {
  return role_of(layer_type) == LayerRole::kImageDatabase ||
         role_of(layer_type) == LayerRole::kImageList ||
         role_of(layer_type) == LayerRole::kObjectDatabase;
}

std::vector<TestImage> images_of(const std::vector<Classified>& samples, const Params& layer) {
  std::optional<Database> database;
  std::vector<LabelledFile> files;
  std::vector<std::string> names;
  if (role_of(layer) == LayerRole::kImageList) {
    const Params list = layer.child("image_data_param");
    files = read_image_list(list.path("source"), list.path("root_folder"));
  } else {
    const std::string path = layer.child("data_param").path("source");
    database.emplace(path);
    names = class_names_of(path);
  }
  std::vector<TestImage> images;
  for (const Classified& sample : samples) {
    if (!database && sample.record >= std::ssize(files)) continue;  // The list has been edited.
    Image image;
    try {
      image = image_in(database ? parse_datum(database->record(sample.record).value)
                                : ImageFiles({files[sample.record]}).read(0));
    } catch (const Error&) {
      continue;  // A net may as well classify rows of numbers.
    }
    if (std::max(image.width, image.height) > kClassifierSide)
      image = with_longer_side(image, kClassifierSide);
    images.push_back({.title = title_of(sample.record, database ? "" : files[sample.record].name),
                      .ground_truth = class_name(names, sample.ground_truth),
                      .predicted = class_name(names, sample.predicted),
                      .image = to_base64(encode_jpeg(image)),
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
