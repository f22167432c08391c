// Writing an LMDB.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/pixel_range.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// Beside `data.mdb`, line n of this file names the class whose label is n, counting from 0.
constexpr const char* kClassNamesFile = "labels.txt";
/// The same for the dataset's own ids.
constexpr const char* kCategoryIdsFile = "category_ids.txt";
constexpr const char* kLabelMapFile = "labelmap.prototxt";
/// One line, "black,white": how images of more than 8 bits became the 8 that are stored.
constexpr const char* kPixelRangeFile = "pixel_range.txt";

/// What is known of a database's records, and is kept in those files.
struct DatabaseNotes {
  std::vector<std::string> class_names;
  std::vector<std::string> category_ids;
  std::string label_map;  ///< A file's text.
  std::optional<PixelRange> pixel_range;
};

/// Writes to a file aside, in bounded memory. Until commit, an error, the destructor or Ctrl-C
/// leaves `folder` as it was. Use it from one thread.
class DatabaseWriter {
 public:
  /// Creates the parents of `folder`. Throws Error if it is an LMDB, but for `--overwrite`, or if
  /// it is anything else but an empty folder. No file other than the LMDB's own is ever removed.
  explicit DatabaseWriter(const std::string& folder);
  DatabaseWriter(const DatabaseWriter&) = delete;
  DatabaseWriter& operator=(const DatabaseWriter&) = delete;
  ~DatabaseWriter();

  /// Each key has 1 to 511 bytes, and sorts after the one before.
  void put(std::string key, std::string value);
  /// Brings all to the disk, so that `commit` has little left that can fail.
  void flush();
  /// Publishes the database. Its notes replace all those of an older one.
  void commit(const DatabaseNotes& notes = {});

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

/// Caffe's form of key, "00000017_name", which sorts in the order of `number` up to `count`.
std::string record_key(Index number, Index count, std::string_view name);

}  // namespace lungo
