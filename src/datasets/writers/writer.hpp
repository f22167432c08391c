// Where converted images go: into LMDBs, or back out as files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/annotated_record.hpp"
#include "data/database_writer.hpp"
#include "datasets/part.hpp"
#include "datasets/shapes.hpp"

namespace lungo::datasets {

struct Sample {
  std::string name;        ///< Within its dataset; may be empty.
  AnnotatedRecord record;  ///< Of an image with one label, only the Datum.
  bool has_objects = false;
  ImageSize size;  ///< Of the stored image, upright.
};

/// Nothing appears until `commit`. Each throws Error at once if it may not write where it is to.
class DatasetWriter {
 public:
  virtual ~DatasetWriter() = default;

  /// Whether it wants each image as a file, and of the depth that it has.
  virtual bool writes_files() const = 0;
  /// Returns where the split goes. `splits` are all that it will be given.
  virtual std::string start(const Split& split, const std::vector<Split>& splits) = 0;
  /// Positions rise, and may skip.
  virtual void put(Index position, Sample sample) = 0;
  /// With the notes of each split.
  virtual void commit(const std::vector<DatabaseNotes>& notes) = 0;
};

/// One for each split, in order.
std::unique_ptr<DatasetWriter> lmdb_writer(const std::vector<std::string>& paths);
/// `train_lmdb` and the like, in `folder`.
std::unique_ptr<DatasetWriter> lmdb_folder_writer(const std::string& folder);
std::unique_ptr<DatasetWriter> coco_writer(const std::string& folder);
std::unique_ptr<DatasetWriter> yolo_writer(const std::string& folder);

/// "val" for a lone `valid2017`, and otherwise its own name, as one part of a path.
std::string written_name(const Split& split, const std::vector<Split>& splits);

}  // namespace lungo::datasets
