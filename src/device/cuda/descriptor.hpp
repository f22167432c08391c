// One descriptor of cuDNN's graph API.
#pragma once

#include <vector>

#include "device/cuda/handles.hpp"

namespace lungo::cuda {

/// Copies share the descriptor. It keeps alive the descriptors that it was given.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  /// One value of a type that C++ cannot tell from others, such as an enum or a handle.
  template <typename T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    return set(name, type, 1, &value);
  }
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, Index count,
                  const void* values);
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Index>& numbers);
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts);

  Descriptor& finalize();
  /// False, with the reason in `refusal`, if cuDNN declines. Any other failure throws.
  bool try_finalize(std::string& refusal);

  Index number(cudnnBackendAttributeName_t name,
               cudnnBackendAttributeType_t type = CUDNN_TYPE_INT64) const;
  /// The values of an attribute that is a list of enums.
  std::vector<int> notes(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const;
  /// The descriptors, of the given type, that cuDNN has put in an attribute.
  std::vector<Descriptor> parts(cudnnBackendAttributeName_t name,
                                cudnnBackendDescriptorType_t type) const;

 private:
  std::vector<Descriptor> parts_;
  std::shared_ptr<std::remove_pointer_t<cudnnBackendDescriptor_t>> handle_;
};

}  // namespace lungo::cuda
