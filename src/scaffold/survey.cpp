#include "scaffold/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/annotated_record.hpp"
#include "data/class_names.hpp"
#include "data/database.hpp"
#include "data/faults.hpp"
#include "data/label_map.hpp"

namespace lungo::scaffold {
namespace {

constexpr Index kSampledImages = 2000;

class Surveyor {
 public:
  explicit Surveyor(const std::string& path)
      : database_(path),
        result_{.path = path,
                .records = database_.size(),
                .annotated = is_annotated(database_.record(0).value),
                .class_names = class_names_of(path)} {
    result_.has_names = !result_.class_names.empty();
  }

  Survey run() {
    const Index stride = divide_up(result_.records, kSampledImages);
    for (Index record = 0; record < result_.records; ++record) {
      try {
        if (result_.annotated) {
          add_annotated(database_.record(record).value, record % stride == 0);
        } else if (record % stride == 0 || !result_.has_names) {
          add(parse_datum(database_.record(record).value), record % stride == 0);
        }
      } catch (const Error& fault) {
        throw Error({cannot_use(database_.describe(record), fault,
                                "make the LMDB again with `lungo convert`")});
      }
    }
    if (values_ > 0) {
      const double mean = sum_ / values_;
      result_.mean = static_cast<float>(mean);
      result_.deviation =
          static_cast<float>(std::sqrt(std::max(squares_ / values_ - mean * mean, 1.0)));
    }
    return std::move(result_);
  }

 private:
  void note_label(int label) {
    const int first = result_.annotated ? 1 : 0;
    if (label < first || label > kMaxLabel) {
      throw Error(fmt::format("it has label {}", label),
                  fmt::format("number the classes from {}, and convert the data again", first));
    }
    std::vector<std::string>& names = result_.class_names;
    while (std::ssize(names) <= label) {
      names.push_back(result_.annotated && names.empty() ? kBackgroundName
                                                         : std::to_string(names.size()));
    }
  }

  // Only the image itself knows the proportions in which it was stored.
  void add_annotated(std::string_view bytes, bool is_sampled) {
    const AnnotatedRecord record = parse_annotations(bytes);
    const bool measures = !record.objects.empty() && (is_sampled || result_.objects.empty());
    const Image image = measures ? image_in(parse_annotated(bytes).datum) : Image(1, 1, 1);
    const float aspect = static_cast<float>(image.width) / static_cast<float>(image.height);
    for (const Object& object : record.objects) {
      note_label(object.label);
      result_.has_masks |= object.has_outline();
      const Box box = object.box.clipped();
      if (measures && !object.crowd && !box.empty())
        result_.objects.push_back({box.width(), box.height(), aspect, object.label});
    }
  }

  void add(Datum datum, bool is_sampled) {
    note_label(datum.label);
    if (!is_sampled) return;
    if (datum.encoded) datum = raw_datum(decode_image(datum.bytes).image, 0);
    const auto side = static_cast<int>(std::min(datum.shape[1], datum.shape[2]));
    if (result_.shortest_side == 0) result_.shortest_side = side;
    result_.sizes_differ |= side != result_.shortest_side;
    result_.shortest_side = std::min(result_.shortest_side, side);
    for (const char byte : datum.bytes) {
      const double value = static_cast<unsigned char>(byte);
      sum_ += value;
      squares_ += value * value;
    }
    values_ += static_cast<double>(datum.bytes.size());
  }

  Database database_;
  Survey result_;
  double values_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace

Survey survey(const std::string& path) {
  return Surveyor(path).run();
}

}  // namespace lungo::scaffold
