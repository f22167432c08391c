// lungo convert
#include "data/convert.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/leveldb.hpp"
#include "data/sources/annotated_source.hpp"
#include "flags.hpp"
#include "picture_flags.hpp"
#include "table.hpp"
#include "verb.hpp"

DEFINE_string(
    format, "",
    "To convert, voc, coco, yolo, labelme, pairs, mnist, cifar10, cifar100, list, folders or "
    "leveldb; to export, onnx or caffe; by default it is recognised");
DEFINE_string(split, "", "The part of a dataset's folder to take, such as train or test");
DEFINE_string(root, "", "The folder that the paths in a list or a COCO file start from");
DEFINE_string(classes, "", "Number the classes as this LMDB, list of names or label map does");
DEFINE_bool(gray, false, "Read pictures as grey");
DEFINE_string(encode, "",
              "Store raw, jpg, png or original; by default raw, or original with boxes");
DEFINE_bool(shuffle, false, "Store in a random order; the default for class folders");
DEFINE_uint64(seed, 0, "The seed of the random order, and of a split that Lungo makes");
DEFINE_bool(skip_bad, false, "Leave out pictures and annotations that cannot be read, and go on");

namespace lungo::tool {
namespace {

std::optional<Encoding> encoding_flag() {
  if (FLAGS_encode.empty()) return std::nullopt;
  if (FLAGS_encode == "raw") return Encoding::kRaw;
  if (FLAGS_encode == "jpg" || FLAGS_encode == "jpeg") return Encoding::kJpeg;
  if (FLAGS_encode == "png") return Encoding::kPng;
  if (FLAGS_encode != "original") {
    throw UsageError(
        fmt::format("`--encode` takes raw, jpg, png or original, not `{}`", FLAGS_encode));
  }
  if (FLAGS_gray || !FLAGS_resize.empty()) {
    throw UsageError("`--encode=original` changes no file, so it cannot resize one or make it grey",
                     "use `--encode=jpg` or `--encode=png`");
  }
  return Encoding::kOriginal;
}

ConvertOptions convert_options() {
  ConvertOptions options{.gray = FLAGS_gray,
                         .encoding = encoding_flag(),
                         .seed = FLAGS_seed,
                         .overwrite = FLAGS_overwrite,
                         .skip_bad = FLAGS_skip_bad,
                         .threads = FLAGS_threads};
  if (const std::optional<Shape> size = resize_flag()) {
    options.height = static_cast<int>((*size)[0]);
    options.width = static_cast<int>((*size)[1]);
  }
  if (flag_was_given("shuffle")) {
    options.shuffle = FLAGS_shuffle;
  } else if (flag_was_given("seed")) {
    options.shuffle = true;
  }
  return options;
}

void log_oddities(const ConvertReport& report, const ConvertOptions& options) {
  const auto phrase = [](const Oddity& tally, std::string_view trait) {
    return fmt::format("{} {}, such as {}", counted(tally.count, "picture"), trait, tally.example);
  };
  if (!report.skipped.empty()) {
    log_warning({counted(static_cast<Index>(report.skipped.size()), "bad picture") + " left out",
                 {},
                 report.skipped});
  }
  if (!report.dropped.empty())
    log_warning({counted(std::ssize(report.dropped), "object") + " dropped", {}, report.dropped});
  if (report.annotated && report.objects == 0) log_warning({"no picture has an object"});
  if (report.other_size.count > 0 && !report.annotated) {
    log_warning({phrase(report.other_size, "not " + report.shape.str() + " like the first"),
                 {},
                 {},
                 "a batch needs one size: pass `--resize=WxH`, or set `crop_size` in the net"});
  }
  if (report.grey.count > 0 && !options.gray) {
    log_info(phrase(report.grey, report.encoding == Encoding::kOriginal
                                     ? "in grey"
                                     : "in grey and stored with three equal channels"));
  }
  if (report.alpha.count > 0) log_info(phrase(report.alpha, "with transparency, which is ignored"));
  if (report.turned.count > 0) log_info(phrase(report.turned, "turned upright as EXIF says"));
  if (report.empty.count > 0) log_info(phrase(report.empty, "kept without objects"));
  if (report.outside.count > 0) log_info(phrase(report.outside, "with a box past an edge"));
  if (report.rescaled.count > 0)
    log_info(phrase(report.rescaled, "labelled at another size, to which the boxes are relative"));
}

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
  const Index records = copy_leveldb_to_lmdb(arguments[0], arguments[1], FLAGS_overwrite);
  if (FLAGS_json) return print_json({{"format", "leveldb"}, {"records", records}});
  fmt::print("Wrote {} to `{}`\n", counted(records, "record"), arguments[1]);
}

void run_convert(const Arguments& arguments) {
  if (FLAGS_format == "leveldb" || (FLAGS_format.empty() && is_leveldb(arguments[0])))
    return copy_leveldb(arguments);
  const ConvertOptions options = convert_options();
  const SourceOptions source_options{arguments[0], FLAGS_format,  FLAGS_split, FLAGS_labels,
                                     FLAGS_root,   FLAGS_classes, FLAGS_seed,  FLAGS_threads};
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
    .flags = {"format", "split", "labels", "root", "classes", "resize", "gray", "encode", "shuffle",
              "seed", "overwrite", "skip_bad", "threads", "json"},
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_convert,
});

}  // namespace
}  // namespace lungo::tool
