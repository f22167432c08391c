// COCO's JSON, as CVAT, Label Studio and Roboflow export it too.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "datasets/formats/coco/coco_file.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/layouts/listing.hpp"

namespace lungo::datasets {
namespace {

using Names = std::vector<std::string>;

bool has_key(const std::string& head, const Names& keys) {
  return std::any_of(keys.begin(), keys.end(), [&](const std::string& key) {
    return head.find(fmt::format("\"{}\"", key)) != head.npos;
  });
}

// Any of the lists may come first, and fill the start of the file. Label Studio's `notes.json` has
// only categories, and is short.
bool is_coco(const std::string& file) {
  const std::string head = head_of(file);
  const auto has_both = [&](const char* list, const Names& fields) {
    return has_key(head, {list}) && has_key(head, fields);
  };
  return head.find('{') < head.find('[') &&
         (has_both("images", {"file_name"}) ||
          has_both("annotations", {"category_id", "segmentation"}) ||
          (has_both("categories", {"id"}) &&
           (has_key(head, {"images", "annotations", "supercategory"}) ||
            first_bytes(file, kHeadBytes + 1).size() > kHeadBytes)));
}

// COCO's own folder has captions and keypoints of the same images.
bool is_coco_of_objects(const std::string& file) {
  const std::string name = std::filesystem::path(file).filename();
  const Names others = {"captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_"};
  return std::ranges::none_of(others, [&](const std::string& s) { return name.starts_with(s); }) &&
         is_coco(file);
}

Listing read_coco(const std::string& path) {
  const auto file = std::make_shared<const CocoFile>(path);
  Listing listing{
      .categories = file->categories(),
      .annotation = [file](Index i, ImageSize upright) { return file->annotation(i, upright); }};
  for (const CocoFile::Image& image : file->images()) listing.entries.push_back({image.file_name});
  if (!file->strays().empty()) {
    listing.warnings.push_back({fmt::format(
        "{} in `{}` left out for an `image_id` that `images` lacks, such as `{}`",
        counted(std::ssize(file->strays()), "annotation"), path, visible(file->strays()[0]))});
  }
  return listing;
}

// Any other JSON file will do: the reader says best what is wrong with it.
bool recognises_coco(const std::string& path) {
  if (is_folder(path)) return has_file(path, ".json", is_coco);
  return extension_of(path) == ".json" &&
         (is_coco(path) ||
          !(labelme_format().recognises(path) || label_studio_format().recognises(path)));
}

std::vector<Part> open_coco(const std::string& path, const ReadOptions& options) {
  return {open_listings(path, {"COCO", ".json", is_coco_of_objects, read_coco}, options)};
}

}  // namespace

Format coco_format() {
  return {"coco", {"root"}, recognises_coco, open_coco, /*marks_objects*/ true};
}

}  // namespace lungo::datasets
