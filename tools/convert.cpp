// lungo convert
#include "datasets/convert.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/leveldb.hpp"
#include "data_flags.hpp"
#include "datasets/splits/division.hpp"
#include "datasets/splits/leaks.hpp"
#include "datasets/splits/splits.hpp"
#include "flags.hpp"
#include "table.hpp"
#include "verb.hpp"

DEFINE_string(to, "lmdb", "What to write: coco or yolo, or for `convert` lmdb");

namespace lungo::tool {
namespace {

using datasets::Catalog;
using datasets::ConvertReport;
using datasets::Split;
using Json = nlohmann::ordered_json;

void copy_leveldb(const Arguments& arguments) {
  for (const std::string& flag : with_data_flags({"to"})) {
    if (flag != "format" && flag != "skip_bad" && flag_was_given(flag.c_str()))
      throw UsageError(fmt::format("a LevelDB is copied as it is, so `--{}` cannot apply", flag));
  }
  if (arguments.size() > 2)
    throw UsageError("a LevelDB is copied by itself", "convert it to an LMDB, and join that");
  const Index records = copy_leveldb_to_lmdb(arguments[0], arguments[1]);
  if (FLAGS_json) return print_json({{"format", "leveldb"}, {"records", records}});
  fmt::print("Wrote {} to `{}`\n", counted(records, "record"), arguments[1]);
}

std::unique_ptr<datasets::DatasetWriter> writer_for(const std::string& path, bool all_splits) {
  if (FLAGS_to == "coco") return datasets::coco_writer(path);
  if (FLAGS_to == "yolo") return datasets::yolo_writer(path);
  if (FLAGS_to != "lmdb")
    throw UsageError(fmt::format("`--to` takes lmdb, coco or yolo, not `{}`", FLAGS_to));
  return all_splits ? datasets::lmdb_folder_writer(path) : datasets::lmdb_writer({path});
}

struct Choice {
  std::vector<Split> splits;
  std::vector<datasets::Leaks> leaks;
};

Choice choose_splits(const Catalog& catalog, const scaffold::DataOptions& options, bool as_files) {
  using datasets::Splits;
  const auto thinned = [&](Split split) {
    split.images = datasets::fraction_of(catalog, split.images, options.fraction);
    return split;
  };
  const std::string& name = options.read.split;
  if (name.empty()) return {{thinned(datasets::whole_of(catalog))}};
  if (name != datasets::kAllSplits) {
    const Splits splits(catalog, Splits::Use::kOne);
    const Split one = thinned(splits.named(name));
    return {{one}, datasets::leaks_of(catalog, one, splits.all())};
  }
  // Files of a `trainval` would be second copies of its halves.
  std::vector<Split> all = Splits(catalog, Splits::Use::kTogether).to_write(!as_files);
  std::ranges::transform(all, all.begin(), thinned);
  return {all, datasets::leaks_among(catalog, all)};
}

// With the output forgotten, the last source would be taken for it.
void require_no_other_dataset(const std::string& out, const Arguments& sources) {
  const auto is_inside = [&](const std::string& source) { return lies_in(source, out); };
  if (!is_folder(out) || std::ranges::any_of(sources, is_inside) ||
      is_database(out + "/" + scaffold::kTrainDatabase) ||
      std::ranges::none_of(files_below(out, 3), has_image_extension))
    return;
  throw Error(fmt::format("the output `{}` holds images, as a source would", out),
              "end the command with a folder for the LMDBs");
}

void print_classes(const std::vector<ConvertReport>& reports) {
  const DatabaseNotes& notes = reports[0].notes;
  const bool has_ids = !notes.category_ids.empty();
  std::vector<std::vector<std::string>> rows = {
      {"Label", "Name", has_ids ? "Id in the dataset" : ""}};
  for (const ConvertReport& report : reports)
    rows[0].push_back(reports.size() == 1 ? "Objects" : "Objects in " + report.split);
  for (int label = 1; label < std::ssize(notes.class_names); ++label) {
    rows.push_back(
        {std::to_string(label), notes.class_names[label],
         has_ids && notes.category_ids[label] != "null" ? notes.category_ids[label] : ""});
    for (const ConvertReport& report : reports) {
      const auto count = report.per_label.find(label);
      rows.back().push_back(std::to_string(count == report.per_label.end() ? 0 : count->second));
    }
  }
  print_table(rows, 3);
  fmt::print("\n");
}

void print_report(const ConvertReport& report, const std::string& format) {
  const std::string records = counted(report.records, FLAGS_to == "lmdb" ? "record" : "image");
  const char* const order = report.shuffled ? ", shuffled" : "";
  if (report.annotated) {
    fmt::print("Wrote {} with {} to `{}`, from format {}{}\n", records,
               counted(report.objects, "object"), report.path, format, order);
  } else {
    fmt::print("Wrote {} of {} to `{}`, with {}{}\n", records,
               report.other_size.count == 0 ? report.shape.str() : "several sizes", report.path,
               counted(std::ssize(report.per_label), "label"), order);
  }
}

Json json_of_report(const ConvertReport& report, const std::string& format) {
  Json per_label = Json::array();
  for (const auto& [label, count] : report.per_label)
    per_label.push_back({{"label", label}, {report.annotated ? "objects" : "records", count}});
  return {{"format", format},
          {"records", report.records},
          {"shape", report.other_size.count == 0 ? Json(report.shape.dims()) : nullptr},
          {"shuffled", report.shuffled},
          {"labels", per_label},
          {"classes", report.notes.class_names},
          {"grey", report.grey.count},
          {"alpha", report.alpha.count},
          {"turned", report.turned.count},
          {"skipped", report.skipped},
          {"objects", report.objects},
          {"dropped", report.dropped},
          {"split", report.split},
          {"path", report.path}};
}

Json json_of_leaks(const Catalog& catalog, const std::vector<datasets::Leaks>& all) {
  Json list = Json::array();
  for (const datasets::Leaks& leaks : all) {
    for (const datasets::Leak& leak : leaks.images) {
      list.push_back({{"split", leaks.held_out},
                      {"file", catalog.file(leak.tested)},
                      {"in_training", catalog.file(leak.trained)}});
    }
  }
  return list;
}

std::string formats_of(const Catalog& catalog) {
  std::vector<std::string> formats;
  for (const datasets::Part& part : catalog.parts()) {
    if (std::ranges::count(formats, part.format) == 0) formats.push_back(part.format);
  }
  return fmt::format("{}", fmt::join(formats, ","));
}

void run_convert(const Arguments& arguments) {
  const Arguments sources(arguments.begin(), arguments.end() - 1);
  if (FLAGS_format == "leveldb" ||
      (FLAGS_format.empty() && std::ranges::any_of(sources, is_leveldb)))
    return copy_leveldb(arguments);
  const scaffold::DataOptions options = data_options({});
  const bool all_splits = options.read.split == datasets::kAllSplits;
  if (all_splits && FLAGS_to == "lmdb") require_no_other_dataset(arguments.back(), sources);
  const Catalog catalog(sources, options.read);
  const auto writer = writer_for(arguments.back(), all_splits);

  const Choice choice = choose_splits(catalog, options, writer->writes_files());
  const std::vector<ConvertReport> reports =
      convert(catalog, choice.splits, options.convert, *writer);
  datasets::log_oddities(reports, options.convert);
  for (const datasets::Leaks& leaks : choice.leaks) log_warning(describe(catalog, leaks));

  const std::string format = formats_of(catalog);
  if (!FLAGS_json) {
    if (catalog.has_objects()) print_classes(reports);
    for (const ConvertReport& report : reports) print_report(report, format);
    return;
  }
  Json result = all_splits ? Json{{"format", format}} : json_of_report(reports[0], format);
  for (std::size_t i = 0; all_splits && i < reports.size(); ++i)
    result["splits"].push_back(json_of_report(reports[i], format));
  result["leaks"] = json_of_leaks(catalog, choice.leaks);
  print_json(result);
}

const RegisterVerb kConvert({
    .name = "convert",
    .summary = "Turns datasets into LMDBs, or into COCO's or YOLO's files.",
    .synopsis = "[--split=all|NAME] [--to=coco|yolo] SOURCE... OUT",
    .example = "lungo convert my_dataset data --split=all",
    .flags = with_data_flags({"to", "overwrite", "threads", "json"}),
    .min_arguments = 2,
    .max_arguments = INT_MAX,
    .run = run_convert,
});

}  // namespace
}  // namespace lungo::tool
