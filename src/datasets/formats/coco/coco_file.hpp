// One COCO file. It may be gigabytes, so memory holds only where each annotation lies in it.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "data/input_file.hpp"
#include "datasets/annotation.hpp"
#include "datasets/class_table.hpp"

namespace lungo::datasets {

/// Thread-safe.
class CocoFile {
 public:
  struct Span {
    Index start = 0;
    Index size = 0;
  };
  struct Image {
    std::string id;  ///< As JSON.
    std::string file_name;
    std::optional<double> width;
    std::optional<double> height;
    std::vector<Span> annotations;
  };

  /// Reads through it once. Throws Error, in the form that faults.hpp describes.
  explicit CocoFile(const std::string& path);

  const std::string& path() const { return file_.path(); }
  const std::vector<Image>& images() const { return images_; }
  /// In the order of their ids, without an unused background or parent of all.
  const std::vector<Category>& categories() const { return categories_; }
  /// The `image_id` of each annotation that is for none of the images.
  const std::vector<std::string>& strays() const { return strays_; }

  Annotation annotation(Index image, ImageSize upright) const;

 private:
  class Scan;
  std::string bytes(Span span) const;

  InputFile file_;
  std::string decoded_;  // Only of a file that is not in UTF-8.
  std::vector<Image> images_;
  std::vector<Category> categories_;
  std::unordered_map<std::string, std::string> names_by_id_;
  std::vector<std::string> strays_;
};

/// The SSD fork's JSON for one image: COCO's `image` and a list called `annotation`. The name of
/// a class is its category's id.
Annotation read_coco_of_one_image(const std::string& path, ImageSize upright);

}  // namespace lungo::datasets
