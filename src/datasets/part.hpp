// What a format's reader makes of a dataset: all of its images, its classes and its own splits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/pixel_range.hpp"
#include "data/source.hpp"
#include "datasets/class_table.hpp"

namespace lungo::datasets {

using Indices = std::vector<Index>;

/// From 0 to `count` - 1.
Indices all_indices(Index count);

/// Named as the flags of `lungo convert` are. Any may be empty.
struct ReadOptions {
  /// Whether `split` is this name, or has it before or after a comma.
  bool asks_for(const std::string& name) const;

  std::string format;
  std::string split;  ///< Empty if the dataset is wanted whole. `labels` is for this one.
  std::string labels;
  std::string root;
  std::string classes;
  std::string sixth_value;
  int threads = 0;
  bool is_quiet = false;  ///< What the readers have to say is not logged.
};

struct Split {
  std::string name;
  Indices images;
  /// Why it cannot be read. That stops only a command that needs this split.
  std::optional<Error> fault;
  std::vector<Category> categories;  ///< If its file numbers the classes for itself.
};

/// A dataset, or one split of a dataset that has a database for each.
struct Part {
  Index size() const { return source ? source->size() : 0; }
  /// Warns "3 <noun>s <fault>, such as `path`", unless there are no paths.
  void warn_of(const std::vector<std::string>& paths, std::string_view noun, std::string_view fault,
               const std::string& help = {});

  std::shared_ptr<const Source> source;  ///< An AnnotatedSource, if the images have objects.
  /// Without a background, and in the order of their labels. None, if labels are only numbers.
  std::vector<Category> classes;
  std::vector<Split> splits;
  Index only_listed = 0;  ///< So many, at the end, would be left out but for a list of a split.
  /// Classes whose folder the training split lacks, which is often a slip, and what to say then.
  std::map<std::string, Error> untrained;
  std::optional<PixelRange> pixel_range;  ///< Of an LMDB.
  bool has_only_labels = false;           ///< An LMDB of objects, whose classes go by their labels.
  bool is_sorted_by_class = false;
  bool is_stored = false;    ///< It is an LMDB, whose images are best left as they are.
  bool needs_split = false;  ///< Its splits are never converted as one.

  // These wait until the format is settled, since several readers may try one folder.
  std::vector<Diagnostic> warnings;
  std::vector<std::string> notes;

  // Set by read_parts.
  std::string path;
  std::string format;
};

}  // namespace lungo::datasets
