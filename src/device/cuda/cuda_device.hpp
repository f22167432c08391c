// One GPU: a stream, cuBLAS and cuDNN.
#pragma once

#include "device/gpu.hpp"

namespace lungo::cuda {

/// Makes the GPU the calling thread's current one.
Gpu describe_gpu(int index);

std::unique_ptr<Backend> open_gpu(int index, const DeviceOptions& options);

}  // namespace lungo::cuda
