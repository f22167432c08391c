// A catalog's splits: its own, and a division of the images that have none.
#pragma once

#include "datasets/splits/split_names.hpp"
#include "datasets/survey.hpp"

namespace lungo::datasets {

/// The value of `--split` that asks for every split.
constexpr const char* kAllSplits = "all";

/// Everything, as one split without a name. Throws Error if a split cannot be read.
Split whole_of(const Catalog& catalog);

class Splits {
 public:
  enum class Use {
    kOne,       ///< A later command takes the other split, so this one must suit any such command.
    kTogether,  ///< So a dataset that has only a training split can be divided.
  };

  /// Throws Error if it must divide the images, and that cannot be done without a leak.
  Splits(const Catalog& catalog, Use use);

  /// Some may have a fault. An image that cannot be read is on both sides of a division, so that
  /// neither can be converted until it is mended or passed over.
  const std::vector<Split>& all() const { return splits_; }

  /// Those for training come first. Throws Error if one cannot be read.
  std::vector<Split> to_write(bool with_trainval_beside_train) const;
  /// Or what stands in for it, of which the log tells. Throws Error if there is none, if it cannot
  /// be read, or if the stand-in would be a leak.
  Split named(const std::string& name) const;
  /// "test", or "val" if the test split is absent, unreadable or empty of objects. The log tells.
  std::string usual_test() const;
  /// `names` is empty, or names the first, or both with a comma.
  std::pair<Split, Split> for_training(const std::string& names) const;

 private:
  void add_division(Indices images);
  const Split* only_of(SplitKind kind, const std::string& asked) const;
  std::optional<Split> stand_in(SplitKind wanted, const std::string& asked) const;
  Error absent(const std::string& asked) const;

  const Catalog& catalog_;
  Use use_;
  std::vector<Split> splits_;
  bool is_all_divided_ = false;
};

}  // namespace lungo::datasets
