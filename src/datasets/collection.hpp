// One or more datasets as one: their images in a row, with classes and splits joined by name.
#pragma once

#include <set>

#include "datasets/part.hpp"
#include "datasets/record_of.hpp"

namespace lungo::datasets {

/// Thread-safe. Whatever takes an image's index throws Error in the form of faults.hpp.
class Collection {
 public:
  /// Logs what the readers have to say. Throws Error if one cannot be read, or if they are of
  /// different kinds.
  Collection(const std::vector<std::string>& paths, const ReadOptions& options);

  const std::vector<Part>& parts() const { return parts_; }
  /// "`a`", or "`a` and `b`".
  const std::string& title() const { return title_; }
  bool has_objects() const { return has_objects_; }
  /// Each once, without a background. None, if labels are only numbers.
  const std::vector<Category>& classes() const { return classes_; }
  /// Those that the datasets bring.
  const std::vector<Split>& own_splits() const { return own_splits_; }
  /// The images of the datasets that bring none.
  const Indices& undivided() const { return undivided_; }

  /// Those of a joined `train` that come from a `trainval`, and so may be in `val` too.
  const std::set<Index>& from_trainval() const { return from_trainval_; }
  /// That of the first LMDB that has one, which new images must follow.
  std::optional<PixelRange> stored_range() const;
  /// Throws Error if the labels or the pixels of one dataset would mean something else in another.
  void require_joinable() const;

  /// What is taken when no split is named.
  Indices whole() const;

  Index size() const { return starts_.back(); }
  const Part& part_of(Index i) const { return parts_[place_of(i).first]; }
  Datum read(Index i) const;
  std::string name(Index i) const;
  std::string file(Index i) const;
  std::string describe(Index i) const;
  std::string describe_annotation(Index i) const;

  /// Of an image with one label. If that has no name, it is the number.
  std::string class_of(Index i) const;
  /// Of an image with objects, and without its Datum.
  AnnotatedRecord record(Index i, ImageSize upright, int orientation, const ClassTable& classes,
                         Remarks& remarks) const;

 private:
  std::pair<std::size_t, Index> place_of(Index i) const;
  void join_classes();
  void join_splits();

  std::vector<Part> parts_;
  std::string title_;
  bool has_objects_ = false;
  Indices starts_ = {0};  // The first image of each part, and then the total.
  std::vector<Category> classes_;
  std::vector<Split> own_splits_;
  Indices undivided_;
  std::set<Index> from_trainval_;
};

}  // namespace lungo::datasets
