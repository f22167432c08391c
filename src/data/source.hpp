// Labelled images, as a data layer or `lungo convert` reads them.
#pragma once

#include <string>
#include <vector>

#include "data/datum.hpp"
#include "lungo/error.hpp"

namespace lungo {

/// They can be read in any order. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  virtual Index size() const = 0;
  /// An image's file, or its planes.
  /// Throws Error, in the form that faults.hpp describes.
  virtual Datum read(Index i) const = 0;
  /// "`cats/1.jpg` (list.txt:3)"
  virtual std::string describe(Index i) const = 0;

  /// Its path, or if it is no file, what `describe` says.
  virtual std::string file(Index i) const { return describe(i); }
  /// What a record's key ends with.
  virtual std::string name(Index /*i*/) const { return {}; }
  virtual int label(Index i) const { return read(i).label; }
  /// Whether planes are red, green and blue, and not in Caffe's order.
  virtual bool is_red_first() const { return false; }
  /// Each absent image, described. This is quick beside reading them.
  virtual std::vector<std::string> missing_files() const { return {}; }
  /// As in Dataset.
  virtual Index resident_bytes() const { return 0; }
};

/// Throws Error, with the first few of them, if files are missing.
void require_files(const Source& source, const Location& named_at);

}  // namespace lungo
