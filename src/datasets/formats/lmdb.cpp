// An LMDB, or a folder with one for each split, as `--split=all` and `lungo new` leave them.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "data/class_names.hpp"
#include "data/database.hpp"
#include "data/file_tree.hpp"
#include "data/label_map.hpp"
#include "datasets/annotated_source.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

// Without the number in front, which is the record's place.
std::string name_in_key(std::string_view key) {
  const std::size_t end = key.find_first_not_of("0123456789");
  if (end == key.npos) return {};
  return std::string(end > 0 && key[end] == '_' ? key.substr(end + 1) : key);
}

class StoredLabels final : public Source {
 public:
  explicit StoredLabels(const std::string& path) : database_(path) {}

  Index size() const override { return database_.size(); }
  Datum read(Index i) const override { return parse_datum(database_.record(i).value); }
  std::string describe(Index i) const override { return database_.describe(i); }
  std::string name(Index i) const override { return name_in_key(database_.record(i).key); }

 private:
  Database database_;
};

class StoredObjects final : public AnnotatedSource {
 public:
  // Those without names go by their labels.
  StoredObjects(const std::string& path, std::vector<std::string> names)
      : database_(path), names_(std::move(names)) {
    if (!names_.empty()) return;
    for (Index i = 0; i < size(); ++i) {
      for (const Object& object : objects_if_readable(i)) {
        while (std::ssize(names_) <= std::min(object.label, kMaxLabel))
          names_.push_back(std::to_string(names_.size()));
      }
    }
  }

  const std::vector<std::string>& names() const { return names_; }
  Index size() const override { return database_.size(); }
  Datum read(Index i) const override { return parse_annotated(database_.record(i).value).datum; }
  std::string describe(Index i) const override { return database_.describe(i); }
  std::string name(Index i) const override { return name_in_key(database_.record(i).key); }

  Annotation annotation(Index i, ImageSize upright) const override {
    const AnnotatedRecord record = parse_annotations(database_.record(i).value);
    const ImageSize size = record.width > 0 ? ImageSize{record.width, record.height} : upright;
    Annotation annotation{.size = size,
                          .may_be_stretched = true,
                          .image_name = record.file_name,
                          .image_id = record.image_id};
    Index number = 0;
    for (const Object& object : record.objects) {
      annotation.add(fmt::format("object {}", ++number), [&](MarkedObject& marked) {
        if (object.label < 1 || object.label >= std::ssize(names_))
          throw Error(fmt::format("has label {}, which is no class's", object.label));
        marked.class_name = names_[object.label];
        marked.corners = corners_of(object.box);
        for (int c = 0; c < 4; ++c) marked.corners[c] *= c % 2 == 0 ? size.width : size.height;
        marked.as_written = object.xywh;
        marked.object = object;
      });
    }
    return annotation;
  }

 private:
  std::vector<Object> objects_if_readable(Index i) const {
    const Record record = database_.record(i);
    try {
      return parse_annotations(record.value).objects;
    } catch (const Error&) {
      return {};  // It is listed with the other bad images.
    }
  }

  Database database_;
  std::vector<std::string> names_;
};

Part part_of_database(const std::string& path, const ReadOptions& options) {
  Part part{.pixel_range = pixel_range_of(path), .is_stored = true, .path = path};
  std::vector<std::string> names = class_names_of(path);
  if (!is_annotated(Database(path).record(0).value)) {
    part.source = std::make_shared<StoredLabels>(path);
    part.classes = categories_named(names);
    return part;
  }
  if (names.empty() && !options.classes.empty())
    names = ClassTable::read(options.classes, /*has_background*/ true).names();
  part.has_only_labels = names.empty();
  const auto source = std::make_shared<StoredObjects>(path, names);
  const std::vector<std::string> ids = category_ids_of(path);
  for (std::size_t label = 1; label < source->names().size(); ++label) {
    const bool has_id = label < ids.size() && ids[label] != "null";
    part.classes.push_back({source->names()[label], has_id ? ids[label] : ""});
  }
  part.source = source;
  return part;
}

// None, unless one is named for a split.
std::vector<std::string> split_databases(const std::string& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, [&](const std::string& name) { return !is_database(folder + "/" + name); });
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    return std::pair(split_word_in(name).empty(), split_kind_in_path(name));
  });
  if (!names.empty() && split_word_in(names[0]).empty()) names.clear();
  return names;
}

// A `trainval` repeats its halves, so only the one or the others are taken.
void drop_repeated_records(std::vector<Part>& parts) {
  const auto kind_of = [](const Part& part) { return split_kind(part.splits[0].name); };
  std::map<SplitKind, Index> records;
  for (const Part& part : parts) records[kind_of(part)] += part.size();
  using enum SplitKind;
  const SplitKind repeated =
      records[kTrain] + records[kVal] >= records[kTrainVal] ? kTrainVal : kTrain;
  std::erase_if(parts, [&](const Part& part) { return kind_of(part) == repeated; });
}

// People keep their LMDBs among the files that they were made of, and those are the dataset.
bool recognises_lmdb(const std::string& path) {
  if (!is_folder(path)) return path.ends_with(".mdb");
  if (is_database(path)) return true;
  if (split_databases(path).empty() || has_files_of_a_dataset(path)) return false;
  return is_present(path + "/solver.prototxt") ||
         std::ranges::none_of(files_below(path), has_image_extension);
}

std::vector<Part> open_lmdb(const std::string& path, const ReadOptions& options) {
  if (!is_folder(path) || is_database(path) || split_databases(path).empty())
    return {part_of_database(path, options)};
  std::vector<Part> parts;
  for (std::string name : split_databases(path)) {
    Part& part = parts.emplace_back(part_of_database(std::filesystem::path(path) / name, options));
    const std::string usual = usual_name(split_kind_in_path(name));
    if (name.ends_with("_lmdb")) name.resize(name.rfind('_'));
    part.splits = {{usual.empty() ? name : usual, all_indices(part.size())}};
  }
  drop_repeated_records(parts);
  return parts;
}

}  // namespace

Format lmdb_format() {
  return {"lmdb", {}, recognises_lmdb, open_lmdb};
}

}  // namespace lungo::datasets
