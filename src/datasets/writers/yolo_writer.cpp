// `data.yaml`, `images/train/...` and `labels/train/...`.
#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/text_codes.hpp"
#include "datasets/outlines.hpp"
#include "datasets/splits/split_names.hpp"
#include "datasets/writers/folder_writer.hpp"

namespace lungo::datasets {
namespace {

// A row has one polygon, so each further part is reached and left by one line, which covers
// nothing.
Polygon as_one_polygon(const std::vector<Polygon>& parts) {
  Polygon whole = parts.front();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    whole.insert(whole.end(), {parts[0][0], parts[0][1]});
    whole.insert(whole.end(), parts[i].begin(), parts[i].end());
    whole.insert(whole.end(), {parts[i][0], parts[i][1]});
  }
  return whole;
}

class YoloWriter final : public FolderWriter {
 public:
  using FolderWriter::FolderWriter;

  std::string start(const Split& split, const std::vector<Split>& splits) override {
    for (const Split& one : splits) {
      if (written_name(one, splits) == usual_name(split_kind(one.name))) continue;
      throw Error(fmt::format("`data.yaml` has no key for the split `{}`", visible(one.name)),
                  "write `train`, `val` and `test` one at a time, or pass `--to=coco`");
    }
    return FolderWriter::start(split, splits);
  }

 private:
  // In fractions. A row's box is the one around its polygon, so there is none if that is another.
  Polygon outline_of(const Object& object, const AnnotatedRecord& record, const std::string& name) {
    const Box box = object.box.clipped();
    const std::vector<Polygon> parts = object.mask ? contours_of(*object.mask) : object.polygons;
    if (!parts.empty()) {
      Polygon points = as_one_polygon(parts);
      for (std::size_t i = 0; i < points.size(); ++i)
        points[i] = std::clamp(points[i] / (i % 2 == 0 ? record.width : record.height), 0.0, 1.0);
      const Corners around = corners_around({points});
      const Corners own = corners_of(box);
      bool agrees = true;
      for (int i = 0; i < 4; ++i)
        agrees &= std::abs(around[i] - own[i]) * (i % 2 == 0 ? record.width : record.height) <= 2;
      if (agrees) return points;
      other_boxes_.push_back(name);
    }
    return {};
  }

  void annotate(const std::filesystem::path& name, const Sample& sample) override {
    std::vector<std::pair<const Object*, Polygon>> shapes;
    for (const Object& object : sample.record.objects) {
      if (object.difficult || object.crowd) (object.crowd ? crowds_ : difficult_).push_back(name);
      if (!object.crowd) shapes.emplace_back(&object, outline_of(object, sample.record, name));
    }
    // Ultralytics takes every row of a file for a polygon, if one is.
    const bool has_outlines =
        std::ranges::any_of(shapes, [](const auto& one) { return !one.second.empty(); });
    std::string rows;
    for (auto& [object, values] : shapes) {
      const Box box = object->box.clipped();
      if (values.empty()) {
        values = has_outlines ? rectangle_of(corners_of(box))
                              : Polygon{box.centre_x(), box.centre_y(), box.width(), box.height()};
      }
      rows += fmt::format("{} {:.7f}\n", object->label - 1, fmt::join(values, " "));
    }
    write(("labels" / std::filesystem::path(splits().back()) / name).replace_extension(".txt"),
          rows);
  }

  // JSON's strings are YAML's too.
  void finish(const std::vector<std::string>& names) override {
    std::string yaml;
    for (const std::string& split : splits()) {
      const SplitKind kind = split.empty() ? SplitKind::kTrain : split_kind(split);
      yaml += fmt::format("{}: {}\n", is_for_training(kind) ? "train" : split,
                          split.empty() ? "images\nval: images" : "images/" + split);
    }
    // Ultralytics trains on no dataset without it.
    if (has_split("test") && !has_split("val")) yaml += "val: images/test\n";
    yaml += "names:\n";
    std::string list;
    for (std::size_t label = 1; label < names.size(); ++label) {
      yaml += fmt::format("  {}: {}\n", label - 1, json_string(names[label]));
      list += names[label] + "\n";
    }
    write("data.yaml", yaml);
    write("classes.txt", list);  // For Label Studio.
    warn_of_loss(crowds_, "crowd", "left out");
    warn_of_loss(difficult_, "difficult object", "written as any other");
    warn_of_loss(other_boxes_, "outline", "left out for not filling its box");
  }

  bool has_split(const char* name) const { return std::ranges::count(splits(), name) > 0; }

  static void warn_of_loss(const std::vector<std::string>& images, std::string_view noun,
                           std::string_view fate) {
    if (images.empty()) return;
    log_warning({fmt::format("{} {}, as in `{}`, since YOLO's rows cannot say more",
                             counted(std::ssize(images), noun), fate, visible(images[0])),
                 {},
                 {},
                 "`--to=coco` keeps everything"});
  }

  // The image of each.
  std::vector<std::string> crowds_;
  std::vector<std::string> difficult_;
  std::vector<std::string> other_boxes_;
};

}  // namespace

std::unique_ptr<DatasetWriter> yolo_writer(const std::string& folder) {
  return std::make_unique<YoloWriter>(folder);
}

}  // namespace lungo::datasets
