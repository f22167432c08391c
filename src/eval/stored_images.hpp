// A data layer's images, read again to be shown.
#pragma once

#include "data/database.hpp"
#include "data/image.hpp"
#include "data/image_list.hpp"
#include "lungo/params.hpp"

namespace lungo {

class StoredImages {
 public:
  /// Of a Data, ImageData or AnnotatedData layer.
  explicit StoredImages(const Params& layer);

  /// Nothing for a record that is none: a net may as well classify rows of numbers.
  std::optional<Image> image(Index record) const;
  /// The file that it came from, or else "record 17".
  std::string name(Index record) const;
  /// By label, if an LMDB has them.
  const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  bool has_objects_;
  std::optional<Database> database_;
  std::vector<LabelledFile> files_;
  std::vector<std::string> class_names_;
};

}  // namespace lungo
