// What `lungo new` needs to know of an LMDB.
#pragma once

#include <string>
#include <vector>

#include "data/augment/pixels.hpp"

namespace lungo::scaffold {

/// An object's size, in fractions of its image.
struct ObjectSize {
  float width = 0;
  float height = 0;
  float image_aspect = 1;  ///< Width over height.
  int label = 0;
};

struct Survey {
  std::string path;
  Index records = 0;
  bool annotated = false;
  /// By label, from the LMDB's list or else by number. A detector's start with the background.
  std::vector<std::string> class_names;
  bool has_names = false;

  // Of a detector's data.
  std::vector<ObjectSize> objects;  ///< In a sample of the records.
  bool has_masks = false;

  // Of a classifier's, from a sample of the records.
  int shortest_side = 0;
  bool sizes_differ = false;
  float mean = 0;
  float deviation = 1;
};

/// Throws Error for a record that cannot be read.
Survey survey(const std::string& path);

}  // namespace lungo::scaffold
