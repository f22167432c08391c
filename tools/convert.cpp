// lungo convert
#include "data/convert.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "data/leveldb.hpp"
#include "data/sources/annotated_source.hpp"
#include "data_flags.hpp"
#include "flags.hpp"
#include "table.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void print_classes(const sources::AnnotatedSource& source, const ConvertReport& report) {
  const std::vector<std::string> names = source.class_names();
  const std::vector<std::string> ids = source.category_ids();
  std::vector<std::vector<std::string>> rows = {
      {"Label", "Name", ids.empty() ? "" : "Id in the dataset", "Objects"}};
  for (int label = 1; label < std::ssize(names); ++label) {
    const auto count = report.per_label.find(label);
    rows.push_back({std::to_string(label), names[label], ids.empty() ? "" : ids[label],
                    std::to_string(count == report.per_label.end() ? 0 : count->second)});
  }
  print_table(rows, 3);
}

void copy_leveldb(const Arguments& arguments) {
  for (const char* flag :
       {"split", "labels", "root", "classes", "resize", "gray", "encode", "shuffle", "seed"}) {
    if (flag_was_given(flag))
      throw UsageError(fmt::format("a LevelDB is copied as it is, so `--{}` cannot apply", flag));
  }
  const Index records = copy_leveldb_to_lmdb(arguments[0], arguments[1]);
  if (FLAGS_json) return print_json({{"format", "leveldb"}, {"records", records}});
  fmt::print("Wrote {} to `{}`\n", counted(records, "record"), arguments[1]);
}

void run_convert(const Arguments& arguments) {
  if (FLAGS_format == "leveldb" || (FLAGS_format.empty() && is_leveldb(arguments[0])))
    return copy_leveldb(arguments);
  const auto [source_options, options] = data_options(arguments[0]);
  const SourceFormat& format = find_source_format(source_options);
  const std::unique_ptr<Source> source = format.open(source_options);
  const ConvertReport report = convert(*source, arguments[1], options);
  log_oddities(report, options);

  const bool one_size = report.other_size.count == 0;
  if (!FLAGS_json && report.annotated) {
    print_classes(dynamic_cast<const sources::AnnotatedSource&>(*source), report);
    fmt::print("\nWrote {} with {} to `{}`, from format {}{}\n", counted(report.records, "record"),
               counted(report.objects, "object"), arguments[1], format.name,
               report.shuffled ? ", shuffled" : "");
    return;
  }
  if (!FLAGS_json) {
    fmt::print("Wrote {} of {} to `{}`, with {}{}\n", counted(report.records, "record"),
               one_size ? report.shape.str() : "several sizes", arguments[1],
               counted(static_cast<Index>(report.per_label.size()), "label"),
               report.shuffled ? ", shuffled" : "");
    return;
  }
  auto per_label = nlohmann::ordered_json::array();
  for (const auto& [label, count] : report.per_label) {
    per_label.push_back({{"label", label}, {report.annotated ? "objects" : "records", count}});
  }
  print_json({{"format", format.name},
              {"records", report.records},
              {"shape", one_size ? nlohmann::ordered_json(report.shape.dims()) : nullptr},
              {"shuffled", report.shuffled},
              {"labels", per_label},
              {"classes", source->class_names()},
              {"grey", report.grey.count},
              {"alpha", report.alpha.count},
              {"turned", report.turned.count},
              {"skipped", report.skipped},
              {"objects", report.objects},
              {"dropped", report.dropped}});
}

const RegisterVerb kConvert({
    .name = "convert",
    .summary = "Turns a dataset into an LMDB.",
    .synopsis = "[--format=X] SOURCE LMDB",
    .example = "lungo convert photos --split=train --resize=256x256 --encode=jpg train_lmdb",
    .flags = with_data_flags({"overwrite", "threads", "json"}),
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_convert,
});

}  // namespace
}  // namespace lungo::tool
