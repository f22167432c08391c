// What `lungo convert` reads: a dataset in one of the forms that they are published in.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/datum.hpp"
#include "lungo/error.hpp"

namespace lungo {

/// Labelled pictures, at least one, that can be read in any order. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  virtual Index size() const = 0;
  /// A picture's file, or planes of grey or of red, green and blue.
  /// Throws Error, in the form that faults.hpp describes.
  virtual Datum read(Index i) const = 0;
  /// "`cats/1.jpg` (list.txt:3)"
  virtual std::string describe(Index i) const = 0;

  /// What a record's key ends with.
  virtual std::string name(Index /*i*/) const { return {}; }
  /// By label, if they are known.
  virtual std::vector<std::string> class_names() const { return {}; }
  /// Each absent picture, described. This is quick beside reading them.
  virtual std::vector<std::string> missing_files() const { return {}; }
  virtual bool is_sorted_by_class() const { return false; }
  /// As in Dataset.
  virtual Index resident_bytes() const { return 0; }
};

/// Throws Error, with the first few of them, if files are missing.
void require_files(const Source& source, const Location& named_at);

/// Named as the flags of `lungo convert` are. All but `path` may be empty.
struct SourceOptions {
  std::string path;
  std::string format;
  std::string split;
  std::string labels;
  std::string root;
  std::string classes;
  std::uint64_t seed = 0;
  int threads = 0;
  bool divides = true;  ///< False takes all of a dataset without splits, whatever `split` is.
};

struct SourceFormat {
  std::string name;
  std::vector<std::string> options;  ///< Those that mean something to it.
  bool (*recognises)(const std::string& path) = nullptr;
  std::unique_ptr<Source> (*open)(const SourceOptions&) = nullptr;
};

/// In the order in which they are tried.
const std::vector<SourceFormat>& source_formats();

/// The one that `options` names, or else the first that recognises the path. Throws Error if there
/// is none, or if an option means nothing to it.
const SourceFormat& find_source_format(const SourceOptions& options);

}  // namespace lungo
