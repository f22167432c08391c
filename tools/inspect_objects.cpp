#include "inspect_objects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "data/drawing.hpp"
#include "data/faults.hpp"
#include "flags.hpp"
#include "output_files.hpp"
#include "table.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;

struct ClassCounts {
  Index records = 0;
  Index difficult = 0;
  Index masks = 0;
  std::vector<float> widths;  // In pixels, one for each object.
  std::vector<float> heights;
};

struct ObjectCensus {
  Index objects = 0;
  Index empty_records = 0;
  Index most_in_a_record = 0;
  std::vector<float> image_widths;
  std::vector<float> image_heights;
  std::map<int, ClassCounts> per_label;
};

// The fork's records have their size only in the Datum, and some only in the image's file.
Shape size_of(const AnnotatedRecord& record, std::string_view bytes) {
  if (record.width > 0) return {record.height, record.width};
  const Datum datum = parse_annotated(bytes).datum;
  if (!datum.encoded) return {datum.shape[1], datum.shape[2]};
  const Image image = image_in(datum);
  return {image.height, image.width};
}

void add_to_census(std::string_view bytes, ObjectCensus& census) {
  const AnnotatedRecord record = parse_annotations(bytes);
  const Shape size = size_of(record, bytes);
  const float height = census.image_heights.emplace_back(size[0]);
  const float width = census.image_widths.emplace_back(size[1]);
  census.objects += std::ssize(record.objects);
  census.empty_records += record.objects.empty() ? 1 : 0;
  census.most_in_a_record = std::max(census.most_in_a_record, std::ssize(record.objects));
  for (const Object& object : record.objects) {
    ClassCounts& tally = census.per_label[object.label];
    tally.records += object.instance == 0 ? 1 : 0;
    tally.difficult += object.difficult ? 1 : 0;
    tally.masks += object.has_outline() ? 1 : 0;
    tally.widths.push_back(object.box.width() * width);
    tally.heights.push_back(object.box.height() * height);
  }
}

// The least, the median and the most, or nothing.
std::vector<Index> range_of(std::vector<float> values) {
  if (values.empty()) return {};
  std::sort(values.begin(), values.end());
  return {std::llround(values.front()), std::llround(values[values.size() / 2]),
          std::llround(values.back())};
}

std::string in_words(const std::vector<Index>& range) {
  return fmt::format("{}", fmt::join(range, " / "));
}

std::string listed_name(int label, const Names& names) {
  return label >= 0 && label < std::ssize(names) ? names[label] : "";
}

}  // namespace

void use_record(const Database& database, Index i,
                const std::function<void(std::string_view)>& use) {
  const Record record = database.record(i);
  try {
    use(record.value);
  } catch (const Error& fault) {
    throw Error(
        {cannot_use(database.describe(i), fault, "make the LMDB again with `lungo convert`")});
  }
}

Json count_objects(const Database& database, const Names& class_names, const Names& drawn) {
  ObjectCensus census;
  Progress progress("Reading", "records", database.size());
  for (Index i = 0; i < database.size(); ++i) {
    use_record(database, i, [&](std::string_view bytes) { add_to_census(bytes, census); });
    progress.update(i + 1);
  }
  Progress::clear_line();
  for (int label = 1; label < std::ssize(class_names); ++label) census.per_label[label];
  const Index classes = census.per_label.empty() ? 0 : census.per_label.rbegin()->first;

  std::vector<Names> rows = {
      {"Label", "Name", "Objects", "Records", "Difficult", "Masks", "Width", "Height"}};
  Json labels = Json::array();
  for (const auto& [label, tally] : census.per_label) {
    const std::vector<Index> width = range_of(tally.widths);
    const std::vector<Index> height = range_of(tally.heights);
    rows.push_back({std::to_string(label), listed_name(label, class_names),
                    std::to_string(tally.widths.size()), std::to_string(tally.records),
                    std::to_string(tally.difficult), std::to_string(tally.masks), in_words(width),
                    in_words(height)});
    labels.push_back({{"label", label},
                      {"name", listed_name(label, class_names)},
                      {"objects", tally.widths.size()},
                      {"records", tally.records},
                      {"difficult", tally.difficult},
                      {"masks", tally.masks},
                      {"width", width},
                      {"height", height}});
  }
  if (FLAGS_json) {
    return Json({{"records", database.size()},
                 {"objects", census.objects},
                 {"classes", classes},
                 {"empty_records", census.empty_records},
                 {"most_objects", census.most_in_a_record},
                 {"width", range_of(census.image_widths)},
                 {"height", range_of(census.image_heights)},
                 {"labels", labels},
                 {"drawn", drawn}});
  }
  fmt::print("Records: {}, of which {} have no objects\nObjects: {}, and at most {} in a record\n",
             database.size(), census.empty_records, census.objects, census.most_in_a_record);
  fmt::print("Classes: {}, so `num_classes` is {} with the background\n", classes, classes + 1);
  fmt::print("Images: {} wide, {} high (least / median / most, in pixels)\n\n",
             in_words(range_of(census.image_widths)), in_words(range_of(census.image_heights)));
  print_table(rows, 2);
  if (!drawn.empty())
    fmt::print("\nDrew {} in `{}`\n", counted(std::ssize(drawn), "record"),
               parent_folder(drawn[0]));
  return {};
}

Names draw_records(const Database& database, const Names& class_names, Index count,
                   const std::string& folder) {
  namespace fs = std::filesystem;
  constexpr std::size_t kLongestName = 120;
  require_writable_folder(folder, "the output folder");
  count = std::min(count, database.size());
  Names files;
  Progress progress("Drawing", "records", count);
  for (Index n = 0; n < count; ++n) {
    const Index i = n * database.size() / count;
    std::string name;
    Image image;
    use_record(database, i, [&](std::string_view bytes) {
      const AnnotatedRecord record = parse_annotated(bytes);
      name = fs::path(visible(record.file_name)).stem();
      image = with_objects(image_in(record.datum), record, class_names);
    });
    if (name.size() > kLongestName) name.clear();
    files.push_back(fs::path(folder) /
                    fmt::format("{:06}{}{}.jpg", i, name.empty() ? "" : "_", name));
    write_drawing(files.back(), image);
    progress.update(n + 1);
  }
  return files;
}

}  // namespace lungo::tool
