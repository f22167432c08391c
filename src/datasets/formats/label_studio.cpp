// Label Studio's JSON and JSON-MIN: a list with a task for each image.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/label_studio_region.hpp"
#include "datasets/formats/layouts/listing.hpp"

namespace lungo::datasets {
namespace {

// The regions of one annotation. Each has the members of a result and of its `value` in one object.
using Regions = std::vector<Json>;

// "/data/local-files/?d=my%20cats/1.jpg" is "my cats/1.jpg".
std::string path_in_url(std::string url) {
  if (const std::size_t query = url.find("?d="); query != url.npos) url.erase(0, query + 3);
  url.resize(std::min(url.find('?'), url.size()));
  std::string path;
  for (std::size_t i = 0; i < url.size(); ++i) {
    const std::string digits = url[i] == '%' ? url.substr(i + 1, 2) : "";
    const bool is_escape =
        digits.size() == 2 && digits.find_first_not_of("0123456789abcdefABCDEF") == url.npos;
    path += is_escape ? static_cast<char>(std::stoi(digits, nullptr, 16)) : url[i];
    i += is_escape ? 2 : 0;
  }
  return path;
}

std::string image_of_task(const Json& task, Index number) {
  std::vector<std::string> paths;
  for (const Json& value : task.contains("data") ? task["data"] : task) {
    const std::string path = path_in_url(text_of(value));
    if (has_image_extension(path)) paths.push_back(path);
  }
  if (paths.size() == 1) return paths[0];
  throw Error(
      fmt::format("task {} names {}, and not one", number, counted(std::ssize(paths), "image")));
}

// A shape and its label may be two results with one id.
Regions regions_of(const Json& annotation) {
  Regions regions;
  std::map<std::string, std::size_t> by_id;
  for (const Json& result : member(annotation, "result")) {
    const Json& value = member(result, "value");
    if (!is_region(value)) continue;
    const std::string id = text_of(member(result, "id"));
    const auto [place, is_new] = by_id.emplace(id, regions.size());
    Json& region = is_new || id.empty() ? regions.emplace_back() : regions[place->second];
    region.update(value);
    for (const char* key : {"original_width", "original_height", "image_rotation"})
      region[key] = member(result, key);
  }
  return regions;
}

// None if it is not labelled yet. Those that are marked as ground truth overrule the others.
std::vector<Regions> annotations_of(const Json& task) {
  std::vector<Regions> all;
  if (!task.contains("data")) {
    Regions& regions = all.emplace_back();
    for (const Json& list : task) {
      if (list.is_array()) std::ranges::copy_if(list, std::back_inserter(regions), is_region);
    }
    if (regions.empty() && text_of(member(task, "annotation_id")).empty()) all.clear();
    return all;
  }
  std::vector<Regions> ground_truth;
  for (const Json& one :
       member(task, task.contains("completions") ? "completions" : "annotations")) {
    if (member(one, "was_cancelled") == true) continue;
    (member(one, "ground_truth") == true ? ground_truth : all).push_back(regions_of(one));
  }
  return ground_truth.empty() ? all : ground_truth;
}

Annotation annotation_from(const std::vector<Regions>& annotations, ImageSize upright) {
  if (std::ranges::count(annotations, annotations[0]) < std::ssize(annotations)) {
    throw Error(
        fmt::format("it has {} annotations that differ; mark one as the ground truth, or "
                    "delete the others",
                    annotations.size()));
  }
  Annotation annotation{.clips = true};
  Index number = 0;
  for (const Json& region : annotations[0]) {
    if (!annotation.size.known())
      annotation.size = size_in(region, "original_width", "original_height");
    annotation.add(fmt::format("region {}", ++number), [&](MarkedObject& marked) {
      if (number_in(text_of(member(region, "image_rotation"))).value_or(0) != 0)
        throw Error("was drawn with an `image_rotation`; turn the image back, and save it again");
      read_region(region, annotation.size.known() ? annotation.size : upright, marked);
    });
  }
  return annotation;
}

Listing read_label_studio(const std::string& path) {
  const Json tasks = read_json(path);
  if (!tasks.is_array()) throw Error("it is not a list of tasks");
  Listing listing;
  std::vector<std::vector<Regions>> labelled;
  std::map<std::string, std::size_t> places;  // JSON-MIN repeats a task for each annotation.
  std::set<std::string> names;
  std::vector<std::string> unlabelled;
  Index number = 0;
  for (const Json& task : tasks) {
    const std::string image = image_of_task(task, ++number);
    const std::vector<Regions> annotations = annotations_of(task);
    if (annotations.empty()) unlabelled.push_back(image);
    for (const Regions& regions : annotations) {
      const auto [place, is_new] = places.emplace(image, labelled.size());
      if (is_new) listing.entries.push_back({image});
      (is_new ? labelled.emplace_back() : labelled[place->second]).push_back(regions);
      for (const Json& region : regions) {
        if (region.contains("keypointlabels")) continue;
        for (const std::string& label : labels_of_region(region)) names.insert(label);
      }
    }
  }
  for (const std::string& name : names) {
    if (!trimmed(name).empty() && visible(name) == name)
      listing.categories.push_back({class_name_in(name)});
  }
  if (names.empty()) {
    throw Error("no task has an annotation with a labelled rectangle, polygon, ellipse or brush",
                "predictions and drafts are not read; to classify, put the images in a folder "
                "for each class");
  }
  if (!unlabelled.empty()) {
    listing.warnings.push_back(
        {fmt::format("{} of `{}` left out for having no annotation, such as `{}`",
                     counted(std::ssize(unlabelled), "task"), path, visible(unlabelled[0]))});
  }
  listing.annotation = [labelled = std::move(labelled)](Index i, ImageSize upright) {
    return annotation_from(labelled[i], upright);
  };
  return listing;
}

bool is_label_studio(const std::string& file) {
  const std::string head = head_of(file);
  const auto has = [&](const char* key) { return head.find(key) != head.npos; };
  return head.find('[') < head.find('{') &&
         (has("\"annotations\"") || has("\"completions\"") || has("\"annotation_id\"") ||
          has("\"original_width\"")) &&
         !has("\"coordinates\"");  // Create ML's.
}

bool recognises_label_studio(const std::string& path) {
  return has_file(path, ".json", is_label_studio);
}

std::vector<Part> open_label_studio(const std::string& path, const ReadOptions& options) {
  return {open_listings(
      path, {"Label Studio", ".json", is_label_studio, read_label_studio, /*sorts_classes*/ true},
      options)};
}

}  // namespace

Format label_studio_format() {
  return {
      "label_studio", {"root"}, recognises_label_studio, open_label_studio, /*marks_objects*/ true};
}

}  // namespace lungo::datasets
