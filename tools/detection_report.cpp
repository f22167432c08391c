#include "detection_report.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>

#include "base/files.hpp"
#include "base/text.hpp"
#include "output_files.hpp"

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;

Json in_hundredths(std::initializer_list<float> values) {
  Json list = Json::array();
  for (const double value : values) list.push_back(std::round(value * 100) / 100);
  return list;
}

bool holds_coco_results(const std::string& path) {
  const std::string start = peek_file(path);
  return start.starts_with("[{\"image_id\":") || start == "[]\n";
}

}  // namespace

// A side file may have been edited by hand.
Json id_from(const std::string& text) {
  Json id = Json::parse(text, nullptr, false);
  return id.is_discarded() ? Json(text) : id;
}

Json& ShownDetections::add(const Detection& found, const std::string& name,
                           std::optional<Index> track) {
  const Box& box = found.box;
  json.push_back({{"label", found.label},
                  {"name", name},
                  {"score", std::round(found.score * 1e6) / 1e6},
                  {"box", in_hundredths({box.xmin, box.ymin, box.xmax, box.ymax})}});
  marks.push_back(
      track ? Mark{box, static_cast<int>(*track % INT_MAX), fmt::format("{} #{}", name, *track)}
            : Mark{box, found.label, fmt::format("{} {:.2f}", name, found.score)});
  if (found.mask) {
    marks.back().mask = &masks_.emplace_back(found.mask->pasted(box, width_, height_));
    json.back()["mask"] = {{"size", {height_, width_}}, {"counts", masks_.back().compressed()}};
  }
  return json.back();
}

Json DetectionReport::add(const std::string& file, const Image& image,
                          const std::vector<Detection>& found, const std::string& copy) {
  ShownDetections shown(image);
  std::string lines = fmt::format("{}: {}", visible(file), counted(std::ssize(found), "object"));
  for (const Detection& each : found) {
    const Box& box = each.box;
    const std::string name = name_of(each.label, names_);
    const Json& entry = shown.add(each, name);
    coco_results_.push_back(
        {{"image_id", id_from(ids_.of_image(file))},
         {"category_id", id_from(ids_.of_class(each.label))},
         {"bbox", in_hundredths({box.xmin, box.ymin, box.width(), box.height()})},
         {"score", entry["score"]}});
    if (each.mask) coco_results_.back()["segmentation"] = entry["mask"];
    lines += fmt::format("\n  {:8.4f}  {:5.0f} {:5.0f} {:5.0f} {:5.0f}  {}", each.score, box.xmin,
                         box.ymin, box.xmax, box.ymax, visible(name));
  }
  if (!copy.empty()) write_drawing(copy, drawn(image, shown.marks));
  print_result(lines);
  return {{"file", file},
          {"width", image.width},
          {"height", image.height},
          {"drawn", copy.empty() ? Json() : Json(copy)},
          {"detections", std::move(shown.json)}};
}

void DetectionReport::write_coco_results(const std::string& path) const {
  write_file(path, coco_results_.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n",
             {holds_coco_results});
}

}  // namespace lungo::tool
