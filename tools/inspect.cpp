// lungo inspect: what is in a weights file or an LMDB.
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "data/database.hpp"
#include "data/datum.hpp"
#include "data/file_tree.hpp"
#include "data/leveldb.hpp"
#include "data_flags.hpp"
#include "detection_report.hpp"
#include "flags.hpp"
#include "format/stored_files.hpp"
#include "inspect_augmented.hpp"
#include "inspect_dataset.hpp"
#include "inspect_objects.hpp"
#include "net_flags.hpp"
#include "predict/trained_model.hpp"
#include "runtime/opening.hpp"
#include "table.hpp"
#include "verb.hpp"

DEFINE_int32(count, 16, "How many records to draw");

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;
using Rows = std::vector<std::vector<std::string>>;

struct Spread {
  void add(const std::vector<float>& values) {
    count += std::ssize(values);
    for (const float value : values) {
      if (std::isfinite(value)) {
        least = std::fmin(least, value);
        most = std::fmax(most, value);
      } else {
        ++not_finite;
      }
    }
  }

  Index count = 0;
  Index not_finite = 0;
  float least = NAN;
  float most = NAN;
};

Json as_json(const ModelDescription& model) {
  Json ids = Json::array();
  for (const std::string& id : model.data.category_ids) ids.push_back(id_from(id));
  Json result = {{"iteration", model.iteration},
                 {"classes", model.data.class_names},
                 {"category_ids", ids},
                 {"net", model.net}};
  if (const auto& range = model.data.pixel_range)
    result["pixel_range"] = {range->black, range->white};
  if (model.run.empty()) return result;
  result["run"] = model.run;
  result["score"] = {{model.score_name, model.score}};
  return result;
}

void print_description(const std::string& name, const ModelDescription& model) {
  fmt::print("Model: {}, at iteration {}\n", name.empty() ? "unnamed" : visible(name),
             model.iteration);
  if (!model.run.empty()) {
    fmt::print("Best of run {}: {} = {:g}\n", visible(model.run), visible(model.score_name),
               model.score);
  }
  if (const auto& range = model.data.pixel_range)
    fmt::print("Pixel range: {}\n", pixel_range_text(*range));
  if (!model.data.class_names.empty())
    fmt::print("Classes: {}\n",
               visible(fmt::format("{}", fmt::join(model.data.class_names, ", "))));
}

void inspect_weights(const StoredWeights& weights) {
  Rows rows = {{"Layer", "Type", "Blobs", "Least", "Most", "Not finite"}};
  Json layers = Json::array();
  Index values = 0;
  for (const StoredLayer& layer : weights.layers) {
    if (layer.blobs.empty()) continue;
    Spread spread;
    Json dims = Json::array();
    std::string shapes;
    for (const StoredBlob& blob : layer.blobs) {
      spread.add(blob.values);
      dims.push_back(blob.shape.dims());
      shapes += (shapes.empty() ? "" : ", ") + blob.shape.str();
    }
    values += spread.count;
    rows.push_back({layer.name, layer.type, shapes, fmt::format("{:.3g}", spread.least),
                    fmt::format("{:.3g}", spread.most),
                    spread.not_finite > 0 ? std::to_string(spread.not_finite) : ""});
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"blobs", dims},
                      {"least", spread.least},
                      {"most", spread.most},
                      {"not_finite", spread.not_finite}});
  }
  Json result = {{"name", weights.net_name}, {"values", values}, {"layers", layers}};
  if (weights.description) result["model"] = as_json(*weights.description);
  if (FLAGS_json) return print_json(result);
  print_table(rows, 3);
  fmt::print("\n{} in {}\n", counted(values, "value"), counted(std::ssize(layers), "layer"));
  if (weights.description) print_description(weights.net_name, *weights.description);
}

struct Census {
  Index encoded = 0;
  Shape first_shape;
  Index other_shapes = 0;  // Among raw records. Decoding every image would take too long.
  std::map<int, Index> per_label;
};

void count_record(std::string_view record, bool is_first, Census& census) {
  const Datum datum = parse_datum(record);
  ++census.per_label[datum.label];
  if (datum.encoded) ++census.encoded;
  if (is_first) {
    census.first_shape =
        datum.encoded ? raw_datum(decode_image(datum.bytes).image, 0).shape : datum.shape;
  }
  if (!datum.encoded && datum.shape != census.first_shape) ++census.other_shapes;
}

Census take_census(const Database& database) {
  Census census;
  Progress progress("Reading", "records", database.size());
  for (Index i = 0; i < database.size(); ++i) {
    use_record(database, i, [&](std::string_view record) { count_record(record, i == 0, census); });
    progress.update(i + 1);
  }
  return census;
}

void refuse_drawing(const std::string& path) {
  if (FLAGS_out.empty()) return;
  throw Error(fmt::format("`--out` is for datasets, and `{}` holds weights", path),
              "leave the flag out");
}

// Prints them, or with `--json` returns them.
Json count_labels(const Database& database, const std::vector<std::string>& names) {
  constexpr std::size_t kMostRows = 1000;
  const Census census = take_census(database);
  Rows rows = {{"Label", "Name", "Records"}};
  Json labels = Json::array();
  for (const auto& [label, count] : census.per_label) {
    const std::string name = label >= 0 && label < std::ssize(names) ? names[label] : "";
    if (rows.size() <= kMostRows)
      rows.push_back({std::to_string(label), name, std::to_string(count)});
    labels.push_back({{"label", label}, {"name", name}, {"records", count}});
  }
  // What `num_output` must be, even if some label below the highest is missing.
  const Index classes = std::max(Index{census.per_label.rbegin()->first} + 1, std::ssize(names));
  if (FLAGS_json) {
    return Json({{"records", database.size()},
                 {"objects", 0},
                 {"classes", classes},
                 {"shape", census.first_shape.dims()},
                 {"other_shapes", census.other_shapes},
                 {"encoded", census.encoded},
                 {"labels", labels}});
  }
  fmt::print("Records: {}, of which {} are encoded\nShape of the first: {}\n", database.size(),
             census.encoded, census.first_shape.str());
  if (census.other_shapes > 0) fmt::print("Records of another shape: {}\n", census.other_shapes);
  fmt::print("Classes: {}\n\n", classes);
  print_table(rows, 2);
  if (labels.size() > kMostRows) fmt::print("and {} more\n", labels.size() - kMostRows);
  return {};
}

void inspect_database(const std::string& path) {
  const Database database(path);
  const std::vector<std::string> names = class_names_of(path);
  const bool has_objects = is_annotated(database.record(0).value);
  std::vector<std::string> drawn;
  if (has_objects && !FLAGS_out.empty() && !out_names_page())
    drawn = draw_records(database, names, FLAGS_count, FLAGS_out);
  Json counts = has_objects ? count_objects(database, names, drawn) : count_labels(database, names);
  Examination({path}).print_findings(std::move(counts));
}

void inspect_datasets(const Arguments& paths) {
  if (flag_was_given("count")) throw UsageError("`--count` is for the records of one LMDB");
  const Examination examination(paths);
  if (!FLAGS_json) examination.print_counts();
  examination.print_findings(examination.counts());
}

// Any other file is taken for weights, whose reader says best what is wrong with it.
bool names_dataset(const std::string& path) {
  const std::set<std::string> endings = {".yaml", ".yml", ".json", ".xml", ".csv", ".txt"};
  return is_folder(path) || !FLAGS_format.empty() || endings.contains(extension_of(path));
}

void run_inspect(const Arguments& arguments) {
  const std::string path = arguments.empty() ? "" : arguments[0];
  if (FLAGS_count < 1) throw UsageError("`--count` must be 1 or more");
  if (flag_was_given("count")) require_flag("out");
  if (!FLAGS_model.empty()) {
    require_flag("out");
    if (arguments.size() > 1) throw UsageError("`--model` goes with at most one LMDB");
    return inspect_augmented(read_model(), path, FLAGS_count);
  }
  if (path.empty())
    throw UsageError(
        "`lungo inspect` needs a dataset, an LMDB, a weights file, a run or `--model`");
  if (arguments.size() > 1) return inspect_datasets(arguments);
  if (is_run_folder(path) && !is_database(path)) {
    if (FLAGS_out.empty()) return inspect_weights(read_weights(weights_of_run(path)));
    return inspect_augmented(read_lone_net(net_of_run(path), FLAGS_set), "", FLAGS_count);
  }
  if (flag_was_given("phase") || flag_was_given("set")) require_flag("model");
  require_path(path, "file or LMDB");
  if (is_present(path + "/data.mdb") || path.ends_with(".mdb") || is_leveldb(path))
    return inspect_database(path);
  if (names_dataset(path)) return inspect_datasets(arguments);
  refuse_drawing(path);
  inspect_weights(read_weights(path));
}

const RegisterVerb kInspect(
    {.name = "inspect",
     .summary = "Checks a dataset or an LMDB, and shows what is in weights or a run.",
     .synopsis =
         "[--out=DIR] DATASET... | --model=FILE --out=DIR [LMDB] | WEIGHTS | [--out=DIR] RUN",
     .example = "lungo inspect --out=seen my_dataset",
     .flags = {"out", "count", "input_size", "format", "root", "classes", "sixth_value", "threads",
               "model", "phase", "set", "plugin", "overwrite", "json"},
     .max_arguments = INT_MAX,
     .run = run_inspect});

}  // namespace
}  // namespace lungo::tool
