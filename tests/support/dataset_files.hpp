// One dataset, written in each format as its tools write it.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace lungo::test {

struct LabelledBox {
  std::string name;
  std::array<int, 4> corners;  ///< In pixels.
};

struct Photo {
  std::string file_name() const { return stem + ending; }

  std::string stem;
  std::string ending;
  std::string bytes;
  int width = 0;
  int height = 0;
  std::vector<LabelledBox> boxes;
  std::string split;  ///< "train", "val" or "test", for the layouts that have splits.
};

struct PhotoSet {
  PhotoSet of_split(const std::string& split) const;
  /// The same, with the photos and the classes in another order, and other names for the files.
  PhotoSet disguised(int seed) const;

  std::vector<std::string> classes;
  std::vector<Photo> photos;
};

/// Names need quoting in each format, some photos have no box, and some are copies.
PhotoSet random_photo_set(int seed);

// A folder's name is given with its slash.
void put_images(const PhotoSet& set, const std::string& folder);
void put_voc(const PhotoSet& set, const std::string& folder);
void put_labelme(const PhotoSet& set, const std::string& folder);
void put_yolo(const PhotoSet& set, const std::string& folder);

/// `start` stands before each file's name.
std::string coco_text(const PhotoSet& set, const std::string& start = "");
std::string list_text(const PhotoSet& set, const std::string& start);
std::string label_studio_text(const PhotoSet& set, const std::string& start, bool is_min = false);
std::string cvat_text(const PhotoSet& set, bool has_subsets = false);
std::string csv_text(const PhotoSet& set, bool has_heading = true);
std::string names_text(const PhotoSet& set);
std::string yaml_names_text(const PhotoSet& set, bool as_map = false);

}  // namespace lungo::test
