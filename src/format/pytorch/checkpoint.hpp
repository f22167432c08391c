// A file of `torch.save`: a `state_dict`, a whole model, or a dict that holds one of them.
#pragma once

#include "format/pytorch/archive.hpp"
#include "format/pytorch/module.hpp"
#include "format/stored_files.hpp"

namespace lungo::pytorch {

/// Whether it holds 0, 1, 2 and so on, as the filter does that weighs the bins of a YOLO's boxes.
bool counts_from_zero(const StoredBlob& blob);

bool starts_like_checkpoint(std::string_view bytes);
/// False also for a folder, and for a file that cannot be read.
bool is_checkpoint(const std::string& path);
/// Throws Error for a name that ends in .pt and names nothing, as those that Ultralytics downloads
/// do.
void refuse_missing_checkpoint(const std::string& path);

/// Every fault throws Error, with the path.
class Checkpoint {
 public:
  explicit Checkpoint(const std::string& path);
  Checkpoint(std::string bytes, std::string path);

  const std::string& path() const { return path_; }
  const Pickled& root() const { return pickle_.root(); }
  /// Its EMA if it has one, as a checkpoint in the middle of training does. Nothing for a
  /// `state_dict`.
  const std::optional<Module>& model() const { return model_; }

  /// Under the rules of state_dict.hpp.
  StoredWeights weights() const;
  /// Nothing, unless the value is a tensor of floats.
  std::optional<StoredBlob> blob_of(const Pickled* value, const std::string& name) const;

 private:
  class TensorReader;

  std::string path_;
  std::unique_ptr<const Archive> archive_;
  Pickle pickle_;
  const Pickled* content_;
  std::optional<Module> model_;
};

}  // namespace lungo::pytorch
