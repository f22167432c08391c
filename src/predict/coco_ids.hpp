// The ids that COCO's result files give images and classes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace lungo {

/// Each id is a JSON value.
class CocoIds {
 public:
  /// `classes` are the dataset's own ids, by label. `database` may know the images' ids, and may
  /// be empty. `files` are all the images that will be asked for.
  CocoIds(std::vector<std::string> classes, const std::string& database,
          const std::vector<std::string>& files);

  /// That of the one record whose path ends most like the file's. Or else the file's stem, as a
  /// number if it is one; or its whole path, if another file has that stem.
  std::string of_image(const std::string& file) const;
  /// The dataset's, or else the label.
  std::string of_class(int label) const;

 private:
  struct Record {
    std::filesystem::path path;
    std::string id;
  };
  std::multimap<std::string, Record> records_;               // By the last part of the path.
  std::multimap<std::string, std::filesystem::path> files_;  // By stem.
  std::vector<std::string> classes_;
};

}  // namespace lungo
