// Pooling over the two spatial axes, by Caffe's rules.
#pragma once

#include <cstdint>

#include "device/precision.hpp"
#include "lungo/device.hpp"
#include "lungo/random.hpp"

namespace lungo {

struct Pooling {
  /// The windows along one axis.
  struct Windows {
    Index input = 0;
    Index output = 0;
    Index kernel = 0;
    Index stride = 1;
    Index pad = 0;
  };

  Index batch = 0;
  Index channels = 0;
  Windows rows;
  Windows columns;
  Layout layout = Layout::kPlanar;
  Precision precision = Precision::kFloat32;  ///< Sampling, and its expectation, take no other.
};

/// For each output, which input of its plane was taken, or -1 if its window holds none.
using Choice = std::int32_t;

/// The first of several equal values wins.
void pool_max(Device& device, const Pooling& pooling, const float* x, float* y, Choice* choices);
/// Takes a value with a probability in proportion to it.
void pool_sample(Device& device, const Pooling& pooling, const float* x, Random random, float* y,
                 Choice* choices);
void pool_choice_backward(Device& device, const Pooling& pooling, const float* dy,
                          const Choice* choices, float* dx);

/// What pool_sample gives on average.
void pool_expectation(Device& device, const Pooling& pooling, const float* x, float* y);
void pool_expectation_backward(Device& device, const Pooling& pooling, const float* x,
                               const float* dy, float* dx);

/// Divides by the size of the window within the padded input.
void pool_average(Device& device, const Pooling& pooling, const float* x, float* y);
void pool_average_backward(Device& device, const Pooling& pooling, const float* dy, float* dx);

}  // namespace lungo
