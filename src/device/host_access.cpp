#include "device/host_access.hpp"

#include <exception>

#include "device/backend.hpp"

#include "device/cpu/spin_throttle.hpp"

namespace lungo {

HostInput::HostInput(Device& device, const Tensor& tensor) {
  if (!tensor) return;
  if (device.is_gpu()) {
    values_ = copy_ = backend(device).to_host(tensor.data, tensor.count());
  } else {
    values_ = {tensor.data, static_cast<std::size_t>(tensor.count())};
  }
}

HostOutput::HostOutput(Device& device, const Tensor& tensor)
    : device_(device),
      target_(tensor.data),
      copy_(device.is_gpu() ? tensor.count() : 0),
      values_(device.is_gpu() ? copy_.data() : tensor.data, tensor.count()) {}

void for_each_on_host(Device& device, Index count, const std::function<void(Index)>& task) {
  std::vector<std::exception_ptr> failures(count);
  if (count > 1) throttle_spinning_on_shared_cores();
#pragma omp parallel for schedule(dynamic) num_threads(backend(device).threads()) if (count > 1)
  for (Index i = 0; i < count; ++i) {
    try {
      task(i);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace lungo
