// `images/train/...` and `annotations/instances_train.json`.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/number.hpp"
#include "data/opencv.hpp"
#include "datasets/writers/folder_writer.hpp"

namespace lungo::datasets {
namespace {

using OrderedJson = nlohmann::ordered_json;

// A box is stored as floats, whose last digits are noise.
double in_thousandths(double pixels) {
  return std::round(pixels * 1000) / 1000;
}

Mask resized_mask(const Mask& mask, ImageSize size) {
  Image result(size.width, size.height, 1);
  cv::resize(matrix_of(image_of(mask)), matrix_of(result), {size.width, size.height}, 0, 0,
             cv::INTER_NEAREST_EXACT);
  return Mask::from_pixels(result.pixels, size.width, size.height);
}

// In the pixels of the image that is written, which may have been resized since it was labelled.
OrderedJson coco_geometry(Object object, const AnnotatedRecord& record, ImageSize size) {
  if (record.width != size.width || record.height != size.height) {
    const double scales[] = {1.0 * size.width / record.width, 1.0 * size.height / record.height};
    for (Polygon& polygon : object.polygons) {
      for (std::size_t i = 0; i < polygon.size(); ++i) polygon[i] *= scales[i % 2];
    }
    if (object.mask) object.mask = resized_mask(*object.mask, size);
    object.xywh.reset();
    object.area.reset();
  }
  const Box& box = object.box;
  const std::array<double, 4> xywh = object.xywh.value_or(std::array{
      in_thousandths(1.0 * box.xmin * size.width), in_thousandths(1.0 * box.ymin * size.height),
      in_thousandths((1.0 * box.xmax - box.xmin) * size.width),
      in_thousandths((1.0 * box.ymax - box.ymin) * size.height)});
  if (!object.area) {
    object.area = object.has_outline()
                      ? static_cast<double>(object.outline(size.width, size.height).area())
                      : xywh[2] * xywh[3];
  }
  OrderedJson entry = {{"bbox", xywh},
                       {"area", *object.area},
                       {"iscrowd", object.crowd ? 1 : 0},
                       {"segmentation", object.polygons}};
  if (object.mask) {
    entry["segmentation"] = {{"size", {size.height, size.width}},
                             {"counts", object.mask->compressed()}};
  }
  if (object.difficult && !object.crowd) entry["difficult"] = 1;
  return entry;
}

std::string as_line(const OrderedJson& entry, bool is_first) {
  return (is_first ? "\n" : ",\n") +
         entry.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

class CocoWriter final : public FolderWriter {
 public:
  using FolderWriter::FolderWriter;

 private:
  struct Lists {
    std::string images;
    std::set<Index> ids;
    Index annotations = 0;
  };

  static std::string file_of(const std::string& split) {
    return fmt::format("annotations/instances{}{}.json", split.empty() ? "" : "_", split);
  }

  // Annotations go to the file as they come, since they may be gigabytes.
  void annotate(const std::filesystem::path& name, const Sample& sample) override {
    lists_.resize(splits().size());
    Lists& lists = lists_.back();
    Index id = parse_number<Index>(sample.record.image_id).value_or(-1);
    if (id < 0 || lists.ids.contains(id)) id = lists.ids.empty() ? 1 : *lists.ids.rbegin() + 1;
    std::string text = lists.ids.empty() ? R"({"annotations":[)" : "";
    lists.images += as_line({{"id", id},
                             {"file_name", name.string()},
                             {"width", sample.size.width},
                             {"height", sample.size.height}},
                            lists.ids.empty());
    lists.ids.insert(id);
    for (const Object& object : sample.record.objects) {
      OrderedJson entry = {
          {"id", ++lists.annotations}, {"image_id", id}, {"category_id", object.label}};
      entry.update(coco_geometry(object, sample.record, sample.size));
      text += as_line(entry, lists.annotations == 1);
    }
    write(file_of(splits().back()), text, /*appends*/ true);
  }

  void finish(const std::vector<std::string>& names) override {
    std::string categories;
    for (int label = 1; label < std::ssize(names); ++label) {
      categories +=
          as_line({{"id", label}, {"name", names[label]}, {"supercategory", ""}}, label == 1);
    }
    for (std::size_t i = 0; i < lists_.size(); ++i) {
      write(file_of(splits()[i]),
            fmt::format("],\n\"images\":[{}],\n\"categories\":[{}]}}\n", lists_[i].images,
                        categories),
            /*appends*/ true);
    }
  }

  std::vector<Lists> lists_;
};

}  // namespace

std::unique_ptr<DatasetWriter> coco_writer(const std::string& folder) {
  return std::make_unique<CocoWriter>(folder);
}

}  // namespace lungo::datasets
