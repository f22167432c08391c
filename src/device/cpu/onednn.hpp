// All that Lungo asks of oneDNN, whether that is version 2 or 3.
#pragma once

#include <memory>

#include "device/convolution.hpp"

namespace lungo {

bool onednn_can_compute(const Convolution& problem);
std::unique_ptr<Convolver> make_onednn_convolver(Device& device);
/// For the matrix units. Its kernels do what they can of an epilogue. On a CPU that has bf16, it
/// takes activations in that, rounds the filters to it, and going forward can write float32.
std::unique_ptr<Convolver> make_fusing_onednn_convolver(Device& device);
/// Whether the CPU has AMX, and this process may use it.
bool onednn_has_amx();

/// One product, whatever `product.batch` says.
void onednn_multiply(const MatrixProduct& product, const float* a, const float* b, float* c);

/// The floats in the widest vectors that oneDNN uses, which ONEDNN_MAX_CPU_ISA can narrow.
Index onednn_lanes();

std::string onednn_version();

}  // namespace lungo
