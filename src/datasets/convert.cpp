#include "datasets/convert.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <set>

#include "base/progress.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/in_order.hpp"
#include "data/label_map.hpp"
#include "data/permutation.hpp"
#include "datasets/range_checks.hpp"
#include "datasets/sample_maker.hpp"

namespace lungo::datasets {
namespace {

void add_to_report(const Catalog& catalog, Index i, const MadeSample& made,
                   const std::optional<PixelRange>& range, ConvertReport& report) {
  const AnnotatedRecord& record = made.sample.record;
  if (report.records++ == 0) report.shape = made.shape;
  if (!report.annotated) ++report.per_label[record.datum.label];
  for (const Object& object : record.objects) ++report.per_label[object.label];
  report.objects += std::ssize(record.objects);
  report.crowds += std::ranges::count(record.objects, true, &Object::crowd);
  const Remarks& remarks = made.remarks;
  report.dropped.insert(report.dropped.end(), remarks.dropped.begin(), remarks.dropped.end());
  const auto note = [&](Oddity& tally, bool has_trait) {
    if (has_trait && tally.count++ == 0) tally.example = catalog.describe(i);
  };
  note(report.other_size, made.shape != report.shape);
  note(report.grey, made.facts.was_grey);
  note(report.alpha, made.facts.had_alpha);
  note(report.turned, made.facts.orientation != 1);
  note(report.deep, made.facts.deep_values.has_value());
  note(report.faint,
       made.facts.deep_values && levels_left(*range, *made.facts.deep_values) < kFewestGoodLevels);
  note(report.empty, report.annotated && record.objects.empty());
  note(report.outside, remarks.reaches_outside);
  note(report.rescaled, remarks.rescaled);
  note(report.labelled_before_turn, remarks.labelled_before_turn);
  note(report.keypoints, remarks.has_keypoints);
}

Error bad_images(std::vector<std::string> faults, Index total) {
  const auto count = static_cast<Index>(faults.size());
  return Error({{fmt::format("{} of {} cannot be used", count, counted(total, "image")),
                 {},
                 std::move(faults),
                 count < total ? "mend or remove them, or pass `--skip_bad` to leave them out"
                               : "check that this is the right data"}});
}

class Conversion {
 public:
  Conversion(const Catalog& catalog, const ConvertOptions& options, DatasetWriter& writer)
      : catalog_(catalog),
        options_(options),
        writer_(writer),
        maker_(catalog, options, writer.writes_files()),
        given_range_(given_range(catalog, options.pixel_range)),
        survey_(catalog.survey_if_taken()) {
    if (survey_ != nullptr) surveyed_range_ = catalog.survey().pixel_range();
  }

  std::vector<ConvertReport> run(const std::vector<Split>& splits) {
    require_classes_and_files(splits);
    std::vector<ConvertReport> reports;
    std::set<Index> images;
    for (const Split& split : splits) images.insert(split.images.begin(), split.images.end());
    for (const Split& split : splits) {
      std::string path = writer_.start(split, splits);
      require_no_record_lost(path, images);
      reports.push_back(write_split(split, std::move(path)));
    }
    require_boxes_as_they_were_read();
    const auto has_deep = [](const ConvertReport& report) { return report.deep.count > 0; };
    if (!options_.pixel_range && surveyed_range_ && std::ranges::any_of(reports, has_deep))
      require_contrast(catalog_, images, *range());
    if (!faults_.empty() && (!options_.skip_bad || faults_.size() == images.size()))
      throw bad_images(faults_, std::ssize(images));
    std::vector<DatabaseNotes> notes;
    for (std::size_t i = 0; i < splits.size(); ++i) {
      require_something_to_learn(reports[i]);
      notes.push_back(reports[i].notes = notes_for(splits[i]));
    }
    writer_.commit(notes);
    return reports;
  }

 private:
  // What can be told before an image is read.
  void require_classes_and_files(const std::vector<Split>& splits) const {
    if (catalog_.has_objects()) return;
    for (const Part& part : catalog_.parts()) {
      if (options_.skip_bad || !part.source || !splits[0].name.empty()) continue;
      if (std::vector<std::string> missing = part.source->missing_files(); !missing.empty())
        throw bad_images(std::move(missing), part.size());
    }
    const auto is_in_doubt = [](const Part& part) { return !part.untrained.empty(); };
    if (options_.classes.order.empty() && std::ranges::none_of(catalog_.parts(), is_in_doubt))
      return;
    for (const Split& split : splits) {
      for (const Index i : split.images) require_class_of(i);
    }
  }

  // A whole class that is unknown is no bad image to pass over.
  void require_class_of(Index i) const {
    const Part& part = catalog_.part_of(i);
    const ClassTable& classes = *maker_.classes();
    std::string name;
    std::optional<int> label;
    try {
      name = catalog_.class_of(i);
      label = classes.label_of(name);
    } catch (const Error&) {
      if (name.empty()) return;
      throw Error(fmt::format("`{}` has images of `{}`, but `{}` has no such class", part.path,
                              visible(name), options_.classes.order),
                  suggest(name, classes.names(), "add it there, or leave it out with `--drop`"));
    }
    const bool is_as_it_was =
        options_.classes.order.empty() && label && classes.names()[*label] == name;
    if (is_as_it_was && catalog_.parts().size() == 1 && part.untrained.contains(name))
      throw Error(part.untrained.at(name));
  }

  // An LMDB may grow in its place, but not shrink there.
  void require_no_record_lost(const std::string& output, const std::set<Index>& written) const {
    Index first = 0;
    for (const Part& part : catalog_.parts()) {
      const auto kept =
          std::distance(written.lower_bound(first), written.lower_bound(first + part.size()));
      first += part.size();
      std::error_code ignored;
      if (kept == part.size() || !std::filesystem::equivalent(part.path, output, ignored)) continue;
      throw Error(fmt::format("`{}` is a source too, and would lose {}", output,
                              counted(part.size() - kept, "record")),
                  "write to another place");
    }
  }

  std::optional<PixelRange> range() const { return given_range_ ? given_range_ : surveyed_range_; }

  // An image of more than 8 bits needs the range of them all, which takes a survey. Most datasets
  // have none, so an unsplit one is surveyed only when the first turns up.
  MadeSample make(Index i) const {
    const Survey* survey = survey_;
    return maker_.make(i, survey,
                       given_range_ || survey == nullptr ? given_range_ : surveyed_range_);
  }

  MadeSample make_after_survey(Index i) {
    if (survey_ == nullptr) {
      surveyed_range_ = catalog_.survey().pixel_range();
      survey_ = &catalog_.survey();
    }
    return make(i);
  }

  ConvertReport write_split(const Split& split, std::string path) {
    const bool is_sorted = std::ranges::any_of(catalog_.parts(), &Part::is_sorted_by_class);
    ConvertReport report{.split = split.name,
                         .path = std::move(path),
                         .shuffled = options_.shuffle.value_or(is_sorted),
                         .annotated = catalog_.has_objects()};
    const Index count = std::ssize(split.images);
    const auto image_at = [&](Index position) {
      return split
          .images[report.shuffled ? permuted(position, count, Random(options_.seed)) : position];
    };
    Progress progress("Converting", "images", count);
    for_each_in_order(
        count, options_.threads, [&](Index position) { return make(image_at(position)); },
        [&](Index position, MadeSample made) {
          using enum MadeSample::State;
          const Index i = image_at(position);
          if (made.state == kNeedsPixelRange) made = make_after_survey(i);
          if (made.state == kBad && bad_.insert(i).second) {
            faults_.push_back(made.fault);
            report.skipped.push_back(std::move(made.fault));
          } else if (made.state == kMade) {
            if (!options_.pixel_range && made.facts.deep_values)
              require_stored_range_to_fit(catalog_, i, *made.facts.deep_values);
            corner_signs_[&catalog_.part_of(i)] += made.remarks.corner_signs;
            add_to_report(catalog_, i, made, range(), report);
            if (options_.skip_bad || faults_.empty()) writer_.put(position, std::move(made.sample));
          }
          progress.update(position + 1);
        });
    return report;
  }

  void require_boxes_as_they_were_read() const {
    for (const auto& [part, signs] : corner_signs_) {
      if (part->is_stored || !signs.are_convincing()) continue;
      throw Error(
          fmt::format("the boxes of `{}` look like two corners (xmin, ymin, xmax, ymax): as a "
                      "position and a size, {} of {} overhang the image or contradict their area",
                      part->path, signs.likely, signs.boxes),
          part->format == "yolo" ? "write each as its centre, its width and its height"
                                 : "write each `bbox` as xmin, ymin, width and height");
    }
  }

  void require_something_to_learn(const ConvertReport& report) const {
    const std::string what = report.split.empty()
                                 ? catalog_.title()
                                 : fmt::format("split `{}` of {}", report.split, catalog_.title());
    if (report.records == 0) {
      throw Error({{fmt::format("{} has no labelled image that can be used", what),
                    {},
                    report.skipped,
                    "check that this is the right data, and that its classes are not dropped"}});
    }
    if (report.objects > 0 && report.crowds == report.objects) {
      throw Error(
          fmt::format("every object of {} is a crowd, which is neither learned nor scored", what),
          "set `iscrowd` to 0 for single objects");
    }
  }

  DatabaseNotes notes_for(const Split& split) const {
    DatabaseNotes notes{.pixel_range = range()};
    if (!maker_.classes()) return notes;
    notes.class_names = maker_.classes()->names();
    if (!catalog_.has_objects()) return notes;
    notes.category_ids = maker_.classes()->category_ids(
        split.categories.empty() ? catalog_.classes() : split.categories);
    notes.label_map = label_map_text(notes.class_names);
    return notes;
  }

  const Catalog& catalog_;
  const ConvertOptions& options_;
  DatasetWriter& writer_;
  SampleMaker maker_;
  std::optional<PixelRange> given_range_;
  std::optional<PixelRange> surveyed_range_;  // Workers read it only once `survey_` is set.
  std::atomic<const Survey*> survey_;
  std::set<Index> bad_;
  std::vector<std::string> faults_;
  std::map<const Part*, CornerSigns> corner_signs_;
};

}  // namespace

std::vector<ConvertReport> convert(const Catalog& catalog, const std::vector<Split>& splits,
                                   const ConvertOptions& options, DatasetWriter& writer) {
  if (writer.writes_files() && !catalog.has_objects()) {
    throw Error(fmt::format("`--to` writes boxes, and {} has none", catalog.title()),
                "leave the flag out, to write an LMDB");
  }
  catalog.require_joinable();
  return Conversion(catalog, options, writer).run(splits);
}

}  // namespace lungo::datasets
