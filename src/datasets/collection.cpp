#include "datasets/collection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/file_tree.hpp"
#include "datasets/annotated_source.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

const AnnotatedSource* with_objects(const Part& part) {
  return dynamic_cast<const AnnotatedSource*>(part.source.get());
}

// Beside other sources, a `test_lmdb` or an `instances_val.json` stays what its name says. A
// folder such as `test_tube` does only beside one that is named for another split.
void take_splits_from_names(std::vector<Part>& parts) {
  std::vector<SourceName> names;
  std::set<SplitKind> kinds;
  for (const Part& part : parts) {
    names.push_back(part.splits.empty() ? name_of_source(part.path) : SourceName{});
    if (names.back().kind != SplitKind::kNone) kinds.insert(names.back().kind);
  }
  for (std::size_t p = 0; p < parts.size(); ++p) {
    const auto [kind, is_plain] = names[p];
    if (kind == SplitKind::kNone || (!is_plain && kinds.size() < 2)) continue;
    parts[p].splits.push_back({usual_name(kind), all_indices(parts[p].size())});
    parts[p].notes.push_back(fmt::format("`{}` is taken as a `{}` split, for its name",
                                         visible(parts[p].path), usual_name(kind)));
  }
}

bool has_split(const Part& part, SplitKind kind) {
  return std::ranges::any_of(part.splits,
                             [&](const Split& split) { return split_kind(split.name) == kind; });
}

// What a split is called beside those of other datasets. A joined `trainval` is always the sum of
// `train` and `val`, so one of a single dataset counts only where it has no `train`.
std::string joined_name(const Split& split, const Part& part) {
  const SplitKind kind = split_kind(split.name);
  if (kind == SplitKind::kTrainVal) return has_split(part, SplitKind::kTrain) ? "" : "train";
  return kind == SplitKind::kNone ? split.name : usual_name(kind);
}

}  // namespace

Collection::Collection(const std::vector<std::string>& paths, const ReadOptions& options)
    : parts_(read_parts(paths, options)), title_(visible(quoted_list(paths, "and"))) {
  const Part* first = nullptr;
  if (paths.size() > 1) take_splits_from_names(parts_);
  for (const Part& part : parts_) {
    if (!options.is_quiet) {
      for (const std::string& note : part.notes) log_info(note);
      for (const Diagnostic& warning : part.warnings) log_warning(warning);
    }
    starts_.push_back(size() + part.size());
    if (!part.source) continue;
    if (first == nullptr) first = &part;
    has_objects_ = with_objects(*first) != nullptr;
    if (has_objects_ != (with_objects(part) != nullptr)) {
      throw Error(
          fmt::format("`{}` has boxes, and `{}` has one label for each image",
                      (has_objects_ ? *first : part).path, (has_objects_ ? part : *first).path),
          "join only datasets of one kind");
    }
  }
  join_classes();
  join_splits();
}

void Collection::join_classes() {
  std::set<std::string> seen;
  for (const Part& part : parts_) {
    for (const Category& category : part.classes) {
      if (seen.insert(composed(category.name)).second) classes_.push_back(category);
    }
  }
}

void Collection::require_joinable() const {
  const Part* first = nullptr;
  for (const Part& part : parts_) {
    if (!part.source) continue;
    if (first == nullptr) first = &part;
    const bool lacks_names = part.classes.empty() || part.has_only_labels;
    if (lacks_names != (first->classes.empty() || first->has_only_labels)) {
      throw Error(fmt::format("the labels of `{}` are only numbers, and classes are joined by name",
                              (lacks_names ? part : *first).path),
                  "list the names in a file, one on each line, and pass it as `--classes`");
    }
    if (part.source->is_red_first() != first->source->is_red_first()) {
      throw Error(fmt::format("`{}` and `{}` have their colours in different orders", first->path,
                              part.path),
                  "join CIFAR only to CIFAR");
    }
    if (part.pixel_range && part.pixel_range != stored_range()) {
      throw Error(
          fmt::format("the LMDBs of {} were brought to 8 bits by different ranges, {} and {}",
                      title_, pixel_range_text(*stored_range()),
                      pixel_range_text(*part.pixel_range)),
          "convert their images together, in place of the LMDBs");
    }
  }
}

std::optional<PixelRange> Collection::stored_range() const {
  const auto first =
      std::ranges::find_if(parts_, [](const Part& part) { return !!part.pixel_range; });
  return first == parts_.end() ? std::nullopt : first->pixel_range;
}

void Collection::join_splits() {
  if (parts_.size() == 1) own_splits_ = parts_[0].splits;
  for (std::size_t p = 0; p < parts_.size(); ++p) {
    const Part& part = parts_[p];
    if (part.splits.empty()) {
      for (Index i = starts_[p]; i < starts_[p + 1]; ++i) undivided_.push_back(i);
    }
    if (parts_.size() == 1) return;
    for (const Split& split : part.splits) {
      const std::string name = joined_name(split, part);
      if (name.empty()) continue;
      auto joined = std::ranges::find(own_splits_, name, &Split::name);
      if (joined == own_splits_.end()) joined = own_splits_.insert(joined, {name});
      if (!joined->fault) joined->fault = split.fault;
      for (const Index i : split.images) {
        joined->images.push_back(starts_[p] + i);
        if (split_kind(split.name) == SplitKind::kTrainVal) from_trainval_.insert(starts_[p] + i);
      }
    }
  }
}

Indices Collection::whole() const {
  Indices all;
  for (std::size_t p = 0; p < parts_.size(); ++p) {
    for (Index i = starts_[p]; i < starts_[p + 1] - parts_[p].only_listed; ++i) all.push_back(i);
  }
  return all;
}

std::pair<std::size_t, Index> Collection::place_of(Index i) const {
  const std::size_t part = std::ranges::upper_bound(starts_, i) - starts_.begin() - 1;
  return {part, i - starts_[part]};
}

Datum Collection::read(Index i) const {
  return part_of(i).source->read(place_of(i).second);
}

std::string Collection::name(Index i) const {
  return part_of(i).source->name(place_of(i).second);
}

std::string Collection::file(Index i) const {
  return part_of(i).source->file(place_of(i).second);
}

std::string Collection::describe(Index i) const {
  return part_of(i).source->describe(place_of(i).second);
}

std::string Collection::describe_annotation(Index i) const {
  return has_objects_ ? with_objects(part_of(i))->describe_annotation(place_of(i).second)
                      : describe(i);
}

std::string Collection::class_of(Index i) const {
  const Part& part = part_of(i);
  const int label = part.source->label(place_of(i).second);
  if (part.classes.empty()) return std::to_string(label);
  if (label >= 0 && label < std::ssize(part.classes)) return part.classes[label].name;
  throw Error(fmt::format("it has label {}, and only those from 0 to {} have names", label,
                          part.classes.size() - 1));
}

AnnotatedRecord Collection::record(Index i, ImageSize upright, int orientation,
                                   const ClassTable& classes, Remarks& remarks) const {
  return record_of(with_objects(part_of(i))->annotation(place_of(i).second, upright), upright,
                   orientation, classes, remarks);
}

}  // namespace lungo::datasets
