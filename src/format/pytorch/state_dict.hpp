// From PyTorch's named tensors to Caffe's layers. docs/weights.md has the rules.
#pragma once

#include "format/stored_files.hpp"

namespace lungo::pytorch {

struct FloatType {
  Index bytes;
  std::vector<float> (*read)(std::string_view);
};

/// By its name in a .safetensors file, as "F16". Null for any other type.
const FloatType* float_type(const std::string& name);

class StateDict {
 public:
  explicit StateDict(std::string path) : path_(std::move(path)) {}

  /// `tensor` is nothing if it holds no floats. Throws Error for a name that is there already.
  void add(const std::string& name, std::optional<StoredBlob> tensor);
  /// Of a BatchNorm, where the file says.
  void set_epsilon(const std::string& module, float epsilon);
  /// Each module becomes a layer of its name, and a BatchNorm module also a Scale, "NAME/scale".
  StoredWeights weights() &&;

 private:
  bool is_published_rcnn() const;

  std::string path_;
  std::map<std::string, std::map<std::string, StoredBlob>> modules_;
  std::map<std::string, float> epsilons_;
  bool counts_batches_ = false;  // As a BatchNorm does, unless it is torchvision's frozen one.
};

}  // namespace lungo::pytorch
