#include "scaffold/run_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/database.hpp"
#include "data/file_tree.hpp"
#include "data/leveldb.hpp"
#include "datasets/splits/division.hpp"
#include "datasets/splits/leaks.hpp"
#include "datasets/splits/splits.hpp"

namespace lungo::scaffold {
namespace {

namespace fs = std::filesystem;
using datasets::Catalog;
using datasets::ConvertOptions;
using datasets::Split;
using datasets::Splits;

// A LevelDB is read through a copy in `folder`.
std::string readable_path(const std::string& path, const fs::path& folder) {
  if (!is_leveldb(path)) return path;
  copy_leveldb_to_lmdb(path, folder / "whole");
  return folder / "whole";
}

bool needs_resizing(const Catalog& catalog, int usual_side) {
  std::optional<datasets::ImageSize> first;
  for (const datasets::SurveyedImage& image : catalog.survey().images) {
    const datasets::ImageSize size = image.facts.size;
    if (!image.fault.empty()) continue;
    if (first.value_or(size) != size || std::min(size.width, size.height) > 2 * usual_side)
      return true;
    first = size;
  }
  return false;
}

// The images of an LMDB are taken as they are.
ConvertOptions fitted_to(const ImageNeeds& needs, const Catalog& catalog, ConvertOptions options) {
  if (catalog.parts()[0].is_stored) return options;
  if (!options.pixel_range && needs.pixel_range)
    options.pixel_range = kept_range(needs.pixel_range, catalog.survey().pixel_range());
  if (options.encoding == datasets::Encoding::kOriginal) return options;
  if (needs.stored_shape.rank() > 0) options.gray |= needs.stored_shape[0] == 1;
  if (options.width > 0 || catalog.has_objects()) return options;
  if (needs.stored_shape.rank() == 3) {
    options.height = static_cast<int>(needs.stored_shape[1]);
    options.width = static_cast<int>(needs.stored_shape[2]);
  } else if (needs.usual_side > 0 && needs_resizing(catalog, needs.usual_side)) {
    options.width = options.height = needs.usual_side * 8 / 7;  // As 256 for a crop of 224.
    log_info(fmt::format("Resizing the images to {0}x{0}", options.width));
  }
  return options;
}

void convert_and_log(const Catalog& catalog, const std::vector<Split>& splits,
                     const ConvertOptions& options, const std::vector<std::string>& databases) {
  const auto reports = convert(catalog, splits, options, *datasets::lmdb_writer(databases));
  log_oddities(reports, options);
  for (const datasets::ConvertReport& report : reports) {
    log_info(fmt::format("Converted {}{} of {}{}", counted(report.records, "image"),
                         report.annotated ? " with " + counted(report.objects, "object") : "",
                         report.split.empty() ? "" : "split `" + report.split + "` of ",
                         catalog.title()));
  }
}

// The user has given no list of classes, and cannot.
Error naming_the_model(const Error& error, const std::string& list) {
  const std::string quoted = "`" + list + "`";
  std::vector<Diagnostic> faults = error.diagnostics();
  for (Diagnostic& fault : faults) {
    const auto rename = [&](std::string& text) {
      for (std::size_t at = text.find(quoted); at != text.npos; at = text.find(quoted)) {
        text.replace(at, quoted.size(), "the model");
        fault.help =
            "give the classes the model's names with `--rename`, leave out those that it lacks "
            "with `--drop`, or teach it them with `lungo train MODEL --data`";
      }
    };
    rename(fault.message);
    std::ranges::for_each(fault.notes, rename);
  }
  return Error(faults);
}

// The dataset may be the one that the model learnt from, or have grown from it. A split that it
// brings is kept as it is, like any other.
void require_unseen(const std::string& database, const std::string& trained_on, bool is_own_split,
                    const DataOptions& options) {
  std::error_code ignored;
  if (trained_on.empty() || fs::equivalent(database, trained_on, ignored)) return;
  if (is_annotated(Database(database).record(0).value) !=
      is_annotated(Database(trained_on).record(0).value))
    return;  // The caller refuses that.
  const Catalog both({trained_on, database}, {.threads = options.read.threads, .is_quiet = true});
  const Index trained = both.parts()[0].size();
  datasets::Indices tested = datasets::all_indices(both.size());
  std::erase_if(tested,
                [&](Index i) { return i < trained || both.survey().images[i].print.is_blank; });
  const auto leaks = leaks_between(both, {"", datasets::all_indices(trained)}, {"", tested}).images;
  if (leaks.empty()) return;
  const std::string message = fmt::format(
      "the model was trained on {} of the {} to be scored from `{}`, such as {}", leaks.size(),
      counted(both.size() - trained, "image"), options.path,
      both.name(leaks[0].tested).empty() ? both.describe(leaks[0].tested)
                                         : "`" + visible(both.name(leaks[0].tested)) + "`");
  if (is_own_split) return log_warning({message + ", which flatters the score"});
  throw Error(message,
              "leave `--data` out to score those that the run held out, or pass `--split=all` to "
              "score them all");
}

}  // namespace

std::optional<PixelRange> kept_range(const std::optional<PixelRange>& of_model,
                                     const std::optional<PixelRange>& own) {
  if (!of_model || !own) return of_model;
  if (nearly_spans(*of_model, *own) &&
      own->white - own->black >= (of_model->white - of_model->black) / 4) {
    return of_model;
  }
  log_info(fmt::format("The images do not suit the model's pixel range of {}, and get their own",
                       pixel_range_text(*of_model)));
  return std::nullopt;
}

void convert_for_training(const DataOptions& options, const ImageNeeds& needs,
                          const std::string& folder) {
  datasets::ReadOptions read = options.read;
  if (read.split.empty()) read.split = datasets::kAllSplits;
  const Catalog catalog({readable_path(options.path, folder)}, read);
  if (catalog.parts()[0].format == "folders" && catalog.own_splits().empty() &&
      !fs::proximate(folder, options.path).string().starts_with("..")) {
    throw Error(
        fmt::format("the run's folder lies in `{}`, where it would count as a class", options.path),
        "choose an `--out` beside the dataset");
  }
  auto [training, test] = Splits(catalog, Splits::Use::kTogether).for_training(read.split);
  training.images = fraction_of(catalog, training.images, options.fraction);
  const datasets::Leaks leaks = leaks_between(catalog, training, test);
  convert_and_log(catalog, {training, test}, fitted_to(needs, catalog, options.convert),
                  {fs::path(folder) / kTrainDatabase, fs::path(folder) / kTestDatabase});
  if (!leaks.images.empty()) log_warning(describe(catalog, leaks));
}

std::string convert_for_testing(DataOptions options, const DataDescription& model,
                                const std::string& trained_on, const std::string& folder) {
  const std::string asked = options.read.split;
  const std::string path = readable_path(options.path, folder);
  const bool is_named_as_split = datasets::name_of_source(options.path).is_plain;
  if (is_database(path) && asked.empty() && options.convert.classes.empty()) {
    require_unseen(path, trained_on, is_named_as_split, options);
    return path;
  }

  std::string& classes = options.convert.classes.order;
  const auto& names =
      model.stored_class_names.empty() ? model.class_names : model.stored_class_names;
  if (!names.empty()) {
    options.read.classes = classes = fs::path(folder) / "classes.txt";
    write_file(classes, fmt::format("{}\n", fmt::join(names, "\n")));
  }
  if (asked.empty()) options.read.split = "test";
  if (!options.convert.pixel_range) options.convert.pixel_range = model.pixel_range;
  std::string database = fs::path(folder) / kTestDatabase;
  try {
    const Catalog catalog({path}, options.read);
    const bool is_whole =
        asked == datasets::kAllSplits || (asked.empty() && catalog.own_splits().empty());
    Split split{"", catalog.whole()};
    if (!is_whole) {
      const Splits splits(catalog, Splits::Use::kOne);
      split = splits.named(asked.empty() ? splits.usual_test() : asked);
      if (trained_on.empty()) {
        for (const datasets::Leaks& leaks : leaks_of(catalog, split, splits.all()))
          log_warning(describe(catalog, leaks));
      }
    }
    convert_and_log(catalog, {split}, fitted_to({model.stored_shape}, catalog, options.convert),
                    {database});
    if (asked != datasets::kAllSplits && !is_for_training(datasets::split_kind(asked))) {
      require_unseen(database, trained_on,
                     is_whole ? is_named_as_split : !catalog.own_splits().empty(), options);
    }
  } catch (const Error& error) {
    throw classes.empty() ? error : naming_the_model(error, classes);
  }
  return database;
}

}  // namespace lungo::scaffold
