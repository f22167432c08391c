#include "layers/detection/result_files.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/number.hpp"
#include "data/label_map.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

double to_hundredths(float value) {
  return std::round(value * 100) / 100.0;
}

// As COCO has it.
std::array<double, 4> corner_and_size(const Box& box) {
  return {to_hundredths(box.xmin), to_hundredths(box.ymin), to_hundredths(box.width()),
          to_hundredths(box.height())};
}

// COCO's ids are numbers.
nlohmann::ordered_json as_id(const std::string& name) {
  Index number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data(), end, number);
  if (stop == end && error == std::errc()) return number;
  return name;
}

bool is_asked_for(const Params& params) {
  return !params.get<std::string>("output_directory").empty();
}

// In any of the three formats. A line of text ends in a score and four whole numbers.
bool holds_detections(const std::string& path) {
  const std::string start = peek_file(path);
  if (start.starts_with('['))
    return start.find("\"image_id\"") != std::string::npos || start == "[\n]\n";
  const std::string line = start.substr(0, start.find('\n'));
  return std::ranges::count(line, ' ') >= 5 &&
         parse_number<Index>(line.substr(line.rfind(' ') + 1));
}

}  // namespace

void ResultFiles::check(const Params& params) {
  const auto format = params.get<std::string>("output_format");
  if (!is_asked_for(params) || format.empty() || format == "VOC" || format == "COCO" ||
      format == "ILSVRC") {
    return;
  }
  throw Error(params.where("output_format"),
              fmt::format("there is no `output_format` `{}`", format),
              "choose `VOC`, `COCO` or `ILSVRC`");
}

std::optional<ResultFiles> ResultFiles::open(const Params& params, Index classes,
                                             Index background) {
  if (!is_asked_for(params)) return std::nullopt;
  const auto decline = [&](const char* field, const std::string& reason) {
    log_warning_once({"detections are not saved to `output_directory`: " + reason,
                      params.where(field),
                      {},
                      "correct `save_output_param`, or remove it"});
    return std::nullopt;
  };
  for (const char* field : {"output_format", "label_map_file", "name_size_file"}) {
    if (params.get<std::string>(field).empty()) {
      return decline(field, fmt::format("there is no `{}`", field));
    }
  }
  for (const char* field : {"label_map_file", "name_size_file"}) {
    std::error_code ignored;
    if (!fs::exists(params.path(field), ignored)) {
      return decline(field, fmt::format("`{}` does not exist", params.path(field)));
    }
  }
  try {
    require_creatable_folder(params.path("output_directory"), "the folder");
  } catch (const Error& error) {
    return decline("output_directory", error.diagnostics().front().message);
  }
  return ResultFiles(params, classes, background);
}

ResultFiles::ResultFiles(const Params& params, Index classes, Index background)
    : params_(params), sizes_(params) {
  const Index images =
      params.has("num_test_image") ? params.get<Index>("num_test_image") : sizes_.size();
  if (images < 1 || images > sizes_.size()) {
    throw Error(params.where("num_test_image"),
                fmt::format("`num_test_image` is {}, but the `name_size_file` lists {}", images,
                            sizes_.size()),
                "list every image, or remove `num_test_image`");
  }
  found_.resize(images);

  const Location named_at = params.where("label_map_file");
  for (const LabelMapItem& item : read_label_items(params.path("label_map_file"), named_at, -1)) {
    if (item.label != background && item.label < classes) names_.emplace(item.label, item.name);
  }
  for (int label = 0; label < classes; ++label) {
    if (label == background || names_.contains(label)) continue;
    throw Error(named_at, fmt::format("the label map has no label {}", label),
                "name each of the `num_classes` classes in it");
  }
}

void ResultFiles::add(Index image, const std::vector<ScoredBox>& detections) {
  image %= std::ssize(found_);
  found_[image] = detections;
  for (ScoredBox& one : found_[image]) one.box = sizes_.in_pixels(image, one.box);
  if (image + 1 == std::ssize(found_)) write();
}

void ResultFiles::write() const {
  const fs::path folder = params_.path("output_directory");
  require_writable_folder(folder, "the folder for detections", params_.where("output_directory"));
  const auto prefix = params_.get<std::string>("output_name_prefix");
  const auto format = params_.get<std::string>("output_format");
  const Replaces earlier{holds_detections};
  if (format == "COCO") return write_file(folder / (prefix + ".json"), coco_json(), earlier);
  if (format == "ILSVRC")
    return write_file(folder / (prefix + ".txt"), lines(std::nullopt), earlier);
  for (const auto& [label, name] : names_) {
    std::string file = name;
    std::replace(file.begin(), file.end(), '/', '_');
    write_file(folder / fmt::format("{}{}.txt", prefix, file), lines(label), earlier);
  }
}

// In whole pixels. A file of all classes has a column for the label.
std::string ResultFiles::lines(std::optional<int> only_label) const {
  std::string text;
  for (Index image = 0; image < std::ssize(found_); ++image) {
    for (const ScoredBox& one : found_[image]) {
      if (one.label != only_label.value_or(one.label)) continue;
      std::array<double, 4> box = corner_and_size(one.box);
      for (double& value : box) value = std::trunc(value);
      text += fmt::format("{}{} {:g} {:.0f} {:.0f} {:.0f} {:.0f}\n", sizes_.name(image),
                          only_label ? "" : fmt::format(" {}", one.label), one.score, box[0],
                          box[1], box[0] + box[2], box[1] + box[3]);
    }
  }
  return text;
}

std::string ResultFiles::coco_json() const {
  std::string text = "[";
  for (Index image = 0; image < std::ssize(found_); ++image) {
    for (const ScoredBox& one : found_[image]) {
      const nlohmann::ordered_json entry = {{"image_id", as_id(sizes_.name(image))},
                                            {"category_id", as_id(names_.at(one.label))},
                                            {"bbox", corner_and_size(one.box)},
                                            {"score", one.score}};
      text += text.size() > 1 ? ",\n" : "\n";
      text += entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    }
  }
  return text + "\n]\n";
}

}  // namespace lungo
