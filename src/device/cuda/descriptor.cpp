#include "device/cuda/descriptor.hpp"

namespace lungo::cuda {
namespace {

constexpr const char* kDescribing = "planning a convolution";

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles;
  handles.reserve(descriptors.size());
  for (const Descriptor& descriptor : descriptors) handles.push_back(descriptor.get());
  return handles;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  check(cudnnBackendCreateDescriptor(type, &handle), kDescribing);
  handle_.reset(handle, Releaser<cudnnBackendDestroyDescriptor>());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            Index count, const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values), kDescribing);
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<Index>& numbers) {
  return set(name, CUDNN_TYPE_INT64, std::ssize(numbers), numbers.data());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name,
                            const std::vector<Descriptor>& parts) {
  parts_.insert(parts_.end(), parts.begin(), parts.end());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts), handles_of(parts).data());
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), kDescribing);
  return *this;
}

bool Descriptor::try_finalize(std::string& refusal) {
  const cudnnStatus_t status = cudnnBackendFinalize(get());
  if (is_refusal(status)) {
    refusal = reason_for(status);
    return false;
  }
  check(status, kDescribing);
  return true;
}

Index Descriptor::number(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const {
  Index value = 0;  // An enum fills its lower half.
  Index count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, 1, &count, &value), kDescribing);
  return value;
}

std::vector<int> Descriptor::notes(cudnnBackendAttributeName_t name,
                                   cudnnBackendAttributeType_t type) const {
  constexpr Index kMostNotes = 64;
  std::vector<int> values(kMostNotes);
  Index count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, kMostNotes, &count, values.data()),
        kDescribing);
  values.resize(count);
  return values;
}

std::vector<Descriptor> Descriptor::parts(cudnnBackendAttributeName_t name,
                                          cudnnBackendDescriptorType_t type) const {
  // The first count is only an upper bound, and the second may be zero.
  Index count = name == CUDNN_ATTR_ENGINECFG_KNOB_CHOICES ? CUDNN_KNOB_TYPE_COUNTS : 1;
  const auto fetch = [&](Index most, void* handles) {
    const cudnnStatus_t status =
        cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count, handles);
    if (is_refusal(status)) {
      count = 0;
    } else {
      check(status, kDescribing);
    }
  };
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) fetch(0, nullptr);
  std::vector<Descriptor> found;
  for (Index i = 0; i < count; ++i) found.emplace_back(type);
  if (!found.empty()) fetch(std::ssize(found), handles_of(found).data());
  found.erase(found.begin() + std::min(count, std::ssize(found)), found.end());
  for (Descriptor& part : found) part.parts_.push_back(*this);
  return found;
}

}  // namespace lungo::cuda
