#include "predict/coco_ids.hpp"

#include <algorithm>

#include "base/number.hpp"
#include "data/annotated_record.hpp"
#include "data/database.hpp"
#include "data/text_codes.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

Index parts_alike_at_end(const fs::path& a, const fs::path& b) {
  const std::vector<fs::path> of_a(a.begin(), a.end());
  const std::vector<fs::path> of_b(b.begin(), b.end());
  return std::mismatch(of_a.rbegin(), of_a.rend(), of_b.rbegin(), of_b.rend()).first -
         of_a.rbegin();
}

fs::path whole_path(const std::string& file) {
  return fs::absolute(file).lexically_normal();
}

}  // namespace

CocoIds::CocoIds(std::vector<std::string> classes, const std::string& database,
                 const std::vector<std::string>& files)
    : classes_(std::move(classes)) {
  for (const std::string& file : files) files_.emplace(fs::path(file).stem(), whole_path(file));
  if (database.empty()) return;
  const Database records(database);
  for (Index i = 0; i < records.size(); ++i) {
    const AnnotatedRecord record = parse_annotations(records.record(i).value);
    const fs::path path = record.file_name;
    if (!record.image_id.empty()) records_.emplace(path.filename(), Record{path, record.image_id});
  }
}

std::string CocoIds::of_image(const std::string& file) const {
  const fs::path path = whole_path(file);
  const std::string stem = path.stem();
  const auto [first_file, last_file] = files_.equal_range(stem);

  const Record* closest = nullptr;
  Index most_alike = 0;
  for (auto [record, last] = records_.equal_range(path.filename()); record != last; ++record) {
    const Index alike = parts_alike_at_end(path, record->second.path);
    if (alike >= most_alike) closest = alike > most_alike ? &record->second : nullptr;
    most_alike = std::max(most_alike, alike);
  }
  const auto has_as_good_a_claim = [&](const auto& other) {
    return other.second != path && parts_alike_at_end(other.second, closest->path) >= most_alike;
  };
  if (closest != nullptr && std::none_of(first_file, last_file, has_as_good_a_claim))
    return closest->id;

  if (std::any_of(first_file, last_file, [&](const auto& other) { return other.second != path; }))
    return json_string(file);
  const std::optional<Index> number = parse_number<Index>(stem);
  return number ? std::to_string(*number) : json_string(stem);
}

std::string CocoIds::of_class(int label) const {
  return label < std::ssize(classes_) ? classes_[label] : std::to_string(label);
}

}  // namespace lungo
