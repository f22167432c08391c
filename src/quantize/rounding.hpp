// From a layer's weights in float32 to whole numbers and their scales.
#pragma once

#include "format/stored_files.hpp"
#include "quantize/correlations.hpp"

namespace lungo::quantize {

/// The three blobs of a QuantizedConvolution, from a Convolution's one or two. Its runs fit 16
/// bits, and its biases make up for what rounding adds to the mean of each output.
std::vector<StoredBlob> quantized_blobs(const std::vector<StoredBlob>& blobs,
                                        const Correlations& input);

/// For a layer that goes on computing in float32: weights that a file can hold in a byte each.
StoredBlob rounded_to_bytes(const StoredBlob& blob);

}  // namespace lungo::quantize
