#include "datasets/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "datasets/splits/leaks.hpp"
#include "datasets/splits/splits.hpp"

namespace lungo::datasets {
namespace {

using Cases = std::vector<Finding::Case>;

std::string of_split(const std::string& name) {
  return name.empty() ? "" : fmt::format(" in `{}`", name);
}

Finding::Case case_of(const Error& fault) {
  const Diagnostic& said = fault.diagnostics().front();
  return {said.notes.empty() ? said.message
                             : fmt::format("{} ({})", said.message, fmt::join(said.notes, "; "))};
}

class Doctor {
 public:
  explicit Doctor(const Catalog& catalog)
      : catalog_(catalog), survey_(catalog.survey()), by_class_(survey_.class_names.size()) {
    for (const Index i : catalog.whole()) {
      for (const int c : survey_.images[i].classes()) by_class_[c].push_back(i);
    }
  }

  Diagnosis examine(int input_size) {
    find_splits();
    find_leaks();
    find_bad_images();
    find_files_left_out();
    find_faint_images();
    find_misread_boxes();
    find_similar_names();
    find_missing_classes();
    find_rare_classes();
    find_copies();
    find_lost_objects(input_size);
    return std::move(diagnosis_);
  }

 private:
  void report(std::string kind, std::string message, std::string help, Cases cases) {
    if (cases.empty()) return;
    diagnosis_.findings.push_back(
        {std::move(kind), std::move(message), std::move(help), std::move(cases)});
  }

  std::string files_of(const Indices& images, std::size_t most) const {
    std::vector<std::string> files;
    for (std::size_t i = 0; i < std::min(most, images.size()); ++i)
      files.push_back(catalog_.describe(images[i]));
    if (images.size() > most) files.push_back(fmt::format("and {} more", images.size() - most));
    return fmt::format("{}", fmt::join(files, ", "));
  }

  Finding::Case class_case(int c, const std::string& remark) const {
    constexpr std::size_t kMostNamed = 10;
    Indices images = by_class_[c];
    const std::string text = fmt::format("`{}` {}{}{}", visible(survey_.class_names[c]), remark,
                                         images.empty() ? "" : ": ", files_of(images, kMostNamed));
    images.resize(std::min(images.size(), kMostNamed));
    return {text, images};
  }

  void find_splits() {
    Cases faults;
    try {
      if (!catalog_.own_splits().empty() || !catalog_.parts()[0].is_stored)
        splits_ = Splits(catalog_, Splits::Use::kOne).all();
    } catch (const Error& fault) {
      faults.push_back(case_of(fault));
    }
    if (splits_.empty()) splits_ = {{"", catalog_.whole()}};
    std::ranges::stable_sort(splits_, {},
                             [](const Split& split) { return split_kind(split.name); });
    for (const Split& split : splits_) {
      if (split.fault) faults.push_back(case_of(*split.fault));
      if (!split.fault) diagnosis_.splits.push_back(counts_of(split));
    }
    report("bad_splits", "a split cannot be made", "mend the dataset before training on it",
           faults);
  }

  SplitCounts counts_of(const Split& split) const {
    SplitCounts counts{split.name, {}, Indices(by_class_.size()), Indices(by_class_.size())};
    for (const Index i : split.images) {
      if (!survey_.images[i].fault.empty()) continue;
      counts.images.push_back(i);
      for (const SurveyedObject& object : survey_.images[i].objects)
        ++counts.objects_by_class[object.class_index];
      for (const int c : survey_.images[i].classes()) ++counts.images_by_class[c];
    }
    return counts;
  }

  void report_leaks(const Leaks& leaks) {
    Cases cases;
    for (const Leak& leak : leaks.images)
      cases.push_back({describe(catalog_, leak), {leak.tested, leak.trained}});
    report("leaks", describe(catalog_, leaks).message, "remove them from one of the splits", cases);
  }

  void find_leaks() {
    for (const Leaks& leaks : leaks_among(catalog_, splits_)) report_leaks(leaks);
    for (const Split& val : splits_) {
      for (const Split& test : splits_) {
        if (split_kind(val.name) != SplitKind::kVal || split_kind(test.name) != SplitKind::kTest)
          continue;
        report_leaks(leaks_between(catalog_, val, test));
      }
    }
  }

  void find_bad_images() {
    Cases cases;
    for (Index i = 0; i < catalog_.size(); ++i) {
      if (!survey_.images[i].fault.empty()) cases.push_back({survey_.images[i].fault, {i}});
    }
    report("bad_pictures", counted(std::ssize(cases), "image") + " cannot be used",
           "mend or remove them, or convert with `--skip_bad`", cases);
  }

  void find_files_left_out() {
    Cases cases;
    for (const Part& part : catalog_.parts()) {
      for (const Diagnostic& warning : part.warnings) cases.push_back({warning.message});
    }
    report("reader_warnings", "not every file is read as it may be meant",
           "check that no labels or images are misplaced", cases);
  }

  void find_faint_images() {
    const std::optional<PixelRange> range =
        catalog_.stored_range() ? catalog_.stored_range() : survey_.pixel_range();
    if (!range) return;
    Cases cases;
    for (const Index i : catalog_.whole()) {
      const std::optional<PixelRange>& values = survey_.images[i].facts.deep_values;
      if (values && levels_left(*range, *values) < kFewestGoodLevels)
        cases.push_back(
            {catalog_.describe(i) + " has the values " + pixel_range_text(*values), {i}});
    }
    report("faint_pictures",
           fmt::format("the range {} leaves under {} levels to {}", pixel_range_text(*range),
                       kFewestGoodLevels, counted(std::ssize(cases), "image")),
           "bring the images to one scale, or convert with `--pixel_range`", cases);
  }

  void find_misread_boxes() {
    std::map<const Part*, CornerSigns> signs;
    for (Index i = 0; i < catalog_.size(); ++i)
      signs[&catalog_.part_of(i)] += survey_.images[i].remarks.corner_signs;
    Cases fractions;
    Cases corners;
    for (Index i = 0; i < catalog_.size(); ++i) {
      const Remarks& remarks = survey_.images[i].remarks;
      if (remarks.is_in_fractions) fractions.push_back({catalog_.describe_annotation(i), {i}});
      const CornerSigns& own = remarks.corner_signs;
      if (own.are_convincing() || (own.likely > 0 && signs[&catalog_.part_of(i)].are_convincing()))
        corners.push_back({catalog_.describe_annotation(i), {i}});
    }
    report("fractions",
           fmt::format("the boxes of {} look like fractions, where pixels are due",
                       counted(std::ssize(fractions), "image")),
           "multiply them by the image's width and height", fractions);
    report("corners",
           fmt::format("the boxes of {} look like two corners, where a position and a size are due",
                       counted(std::ssize(corners), "image")),
           "COCO has xmin, ymin, width and height, and YOLO the centre, width and height", corners);
  }

  void find_similar_names() {
    for (const std::vector<int>& group : similar_names(survey_.class_names)) {
      std::vector<std::string> names;
      Cases cases;
      for (const int c : group) {
        names.push_back(visible(survey_.class_names[c]));
        cases.push_back(class_case(c, "is in " + counted(std::ssize(by_class_[c]), "image")));
      }
      report(
          "similar_names", quoted_list(names, "and") + " differ only in case or spacing",
          fmt::format("if they are one class, convert with `--rename='{}={}'`", names[1], names[0]),
          cases);
    }
  }

  void find_missing_classes() {
    for (const SplitCounts& split : diagnosis_.splits) {
      if (repeats_its_halves(split.name, splits_, &Split::name)) continue;
      Cases cases;
      for (int c = 0; c < std::ssize(by_class_); ++c) {
        if (split.objects_by_class[c] == 0 && !by_class_[c].empty())
          cases.push_back(class_case(c, "is only in other splits"));
      }
      report("missing_classes", fmt::format("`{}` lacks {}", split.name, counted_classes(cases)),
             is_for_training(split_kind(split.name)) ? "they cannot be learned: add images of them"
                                                     : "they are not scored: add images of them",
             cases);
    }
    Cases unused;
    for (int c = 0; c < std::ssize(by_class_); ++c) {
      if (by_class_[c].empty()) unused.push_back(class_case(c, "is named by " + catalog_.title()));
    }
    report("unused_classes", "no image has " + counted_classes(unused),
           "add images of them, or convert with `--drop`", unused);
  }

  static std::string counted_classes(const Cases& cases) {
    return fmt::format("{} {}", cases.size(), cases.size() == 1 ? "class" : "classes");
  }

  void find_rare_classes() {
    constexpr std::size_t kAlwaysRare = 5;
    constexpr std::size_t kRareBesideOthers = 20;
    std::size_t commonest = 0;
    for (const Indices& images : by_class_) commonest = std::max(commonest, images.size());
    Cases cases;
    for (int c = 0; c < std::ssize(by_class_); ++c) {
      const std::size_t count = by_class_[c].size();
      if (count > 0 &&
          (count < kAlwaysRare || (count < kRareBesideOthers && 10 * count <= commonest)))
        cases.push_back(class_case(c, "is in only " + counted(static_cast<Index>(count), "image")));
    }
    report("rare_classes", "there are too few images to learn and score " + counted_classes(cases),
           "add images, or convert with `--drop` or `--rename`", cases);
  }

  void find_copies() {
    for (const SplitCounts& split : diagnosis_.splits) {
      if (repeats_its_halves(split.name, splits_, &Split::name)) continue;
      std::map<Index, Indices> groups;
      for (const Index i : split.images) groups[survey_.first_copy[i]].push_back(i);
      Cases cases;
      Index repeats = 0;
      for (const auto& [first, group] : groups) {
        if (group.size() < 2) continue;
        repeats += std::ssize(group) - 1;
        cases.push_back({files_of(group, group.size()) + differing_classes(group), group});
      }
      report("copies",
             fmt::format("{}{} {} another", counted(repeats, "image"), of_split(split.name),
                         repeats == 1 ? "repeats" : "repeat"),
             "a photo counts once for each copy: keep one, unless they are meant as augmentation",
             cases);
    }
  }

  std::string differing_classes(const Indices& copies) const {
    std::set<std::set<int>> labellings;
    for (const Index i : copies) labellings.insert(survey_.images[i].classes());
    return labellings.size() > 1 ? ", with different classes" : "";
  }

  void find_lost_objects(int input_size) {
    if (!catalog_.has_objects()) return;
    Cases small;
    Cases dropped;
    Index count = 0;
    for (const Index i : catalog_.whole()) {
      const SurveyedImage& image = survey_.images[i];
      if (!image.fault.empty()) continue;
      for (const std::string& object : image.remarks.dropped)
        dropped.push_back({catalog_.describe_annotation(i) + ": " + object, {i}});
      if (image.remarks.is_in_fractions) continue;
      std::vector<std::string> boxes;
      for (const SurveyedObject& object : image.objects) {
        const auto [width, height] = size_at_input(image, object, input_size);
        if (std::min(width, height) >= kSmallestBoxSide) continue;
        boxes.push_back(fmt::format("{} of {:g}x{:g}",
                                    visible(survey_.class_names[object.class_index]),
                                    std::floor(10 * width) / 10, std::floor(10 * height) / 10));
      }
      count += std::ssize(boxes);
      if (!boxes.empty())
        small.push_back({fmt::format("{}: {}", catalog_.describe(i), fmt::join(boxes, ", ")), {i}});
    }
    report("small_boxes",
           fmt::format("{} under {} pixels wide or high at an input of {}",
                       counted(count, "object") + (count == 1 ? " is" : " are"), kSmallestBoxSide,
                       input_size),
           "train at a larger size, cut the images into tiles, or remove boxes that are slips",
           small);
    report("dropped_objects", counted(std::ssize(dropped), "object") + " would be dropped",
           "mend them, if they are meant as objects", dropped);
  }

  const Catalog& catalog_;
  const Survey& survey_;
  std::vector<Indices> by_class_;  // The images that have it.
  std::vector<Split> splits_;
  Diagnosis diagnosis_;
};

}  // namespace

Diagnosis examine(const Catalog& catalog, int input_size) {
  return Doctor(catalog).examine(input_size);
}

std::pair<float, float> size_at_input(const SurveyedImage& image, const SurveyedObject& object,
                                      int input_size) {
  const auto [width, height] = image.facts.size;
  const float scale = static_cast<float>(input_size) / static_cast<float>(std::max(width, height));
  return {object.width * static_cast<float>(width) * scale,
          object.height * static_cast<float>(height) * scale};
}

std::vector<std::vector<int>> similar_names(const std::vector<std::string>& names) {
  std::map<std::string, std::vector<int>> by_letters;
  for (int c = 0; c < std::ssize(names); ++c) {
    std::string letters = case_folded(names[c]);
    std::erase_if(letters,
                  [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    // "-1" is no spelling of "1".
    if (letters.find_first_not_of("0123456789") != letters.npos) by_letters[letters].push_back(c);
  }
  std::vector<std::vector<int>> groups;
  for (auto& [letters, group] : by_letters) {
    if (group.size() > 1) groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace lungo::datasets
