// HDF5 files, seen as named arrays of floats.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// Any thread may call it: one lock guards the HDF5 library. A row is an index along a dataset's
/// first axis. Every failure throws Error.
class Hdf5File {
 public:
  /// For reading. `what` names the file's role in errors, as in "HDF5 data file", and `named_at`
  /// the place that asked for it.
  static Hdf5File open(const std::string& path, std::string_view what,
                       const Location& named_at = {});
  /// An empty file. Of others at `path`, it replaces only one that it has created.
  static Hdf5File create(const std::string& path, std::string_view what,
                         const Location& named_at = {});

  Hdf5File(Hdf5File&& other) noexcept;
  Hdf5File& operator=(Hdf5File&& other) noexcept;
  ~Hdf5File();

  /// Throws if reading it would open another file, or load a filter plugin.
  void require_self_contained() const;

  /// All of them, in order of name. One inside a group is named as in "data/conv1/0".
  std::vector<std::string> datasets() const;
  Shape shape(const std::string& dataset) const;

  /// Converts from whichever type of number the dataset has.
  void read_rows(const std::string& dataset, Index first, Index count, float* values) const;
  std::vector<float> read(const std::string& dataset) const;

  /// Adds `shape[0]` rows, and creates the dataset the first time. They are flushed to the file.
  void append_rows(const std::string& dataset, const Shape& shape, const float* values);

 private:
  class Dataset;
  Hdf5File(std::int64_t id, std::string description, Location named_at);

  /// With the library's reason for its last failure.
  Error failure(std::string_view action, std::string help) const;
  void create_dataset(const std::string& name, const Shape& shape);

  std::int64_t id_;
  std::string description_;
  Location named_at_;
};

/// Whether these are the first bytes of an HDF5 file.
inline bool starts_like_hdf5(std::string_view bytes) {
  return bytes.starts_with("\x89HDF\r\n\x1a\n");
}

/// Creates a file as `Hdf5File::create` does, and gives its `append_rows`.
using RowAppender = std::function<void(const std::string&, const Shape&, const float*)>;
RowAppender create_hdf5_output(const std::string& path, const Location& named_at);

}  // namespace lungo
