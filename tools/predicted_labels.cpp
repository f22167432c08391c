#include "predicted_labels.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/image_files.hpp"
#include "datasets/outlines.hpp"
#include "flags.hpp"
#include "verb.hpp"

DECLARE_string(to);

namespace lungo::tool {
namespace {

// Labelling tools edit polygons, and Label Studio imports no other mask.
Object object_of(const Detection& found, augment::Size size) {
  Object object{.label = found.label, .box = found.box};
  if (found.mask)
    object.polygons =
        datasets::editable_outline(found.mask->pasted(found.box, size.width, size.height));
  if (!object.polygons.empty()) {
    const datasets::Corners around = datasets::corners_around(object.polygons);
    object.box = Box::at(std::vector<float>(around.begin(), around.end()).data());
  }
  object.box =
      object.box.scaled(1 / static_cast<float>(size.width), 1 / static_cast<float>(size.height));
  return object;
}

}  // namespace

PredictedLabels::PredictedLabels() {
  if (FLAGS_to != "coco" && FLAGS_to != "yolo")
    throw UsageError(fmt::format("`--to` takes coco or yolo, not `{}`", visible(FLAGS_to)));
  require_flag("out");
  writer_ = (FLAGS_to == "coco" ? datasets::coco_writer : datasets::yolo_writer)(FLAGS_out);
  // CVAT looks for a COCO file with a subset's name, and Label Studio for YOLO's files without one.
  const datasets::Split whole{FLAGS_to == "coco" ? "default" : ""};
  writer_->start(whole, {whole});
}

void PredictedLabels::add(const std::string& file, augment::Size size,
                          const std::vector<Detection>& found) {
  AnnotatedRecord record{.datum = {.bytes = read_image_file(file), .encoded = true},
                         .width = size.width,
                         .height = size.height};
  for (const Detection& one : found) {
    if (one.label < 1)
      throw Error("the net gives class 0, which a dataset keeps for the background",
                  "leave out `--to`");
    record.objects.push_back(object_of(one, size));
    last_label_ = std::max(last_label_, one.label);
  }
  writer_->put(
      images_++,
      {std::filesystem::path(file).filename(), std::move(record), true, {size.width, size.height}});
}

void PredictedLabels::finish(std::vector<std::string> names) {
  while (std::ssize(names) <= last_label_) names.push_back(std::to_string(names.size()));
  writer_->commit({{.class_names = std::move(names)}});
  log_info(
      fmt::format("Wrote {} with the model's labels to {}. Correct them before you train on them",
                  counted(images_, "image"), visible(FLAGS_out)));
}

}  // namespace lungo::tool
