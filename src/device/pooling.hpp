// Pooling over the two spatial axes, by Caffe's rules.
#pragma once

#include <cstdint>

#include "device/values.hpp"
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
};

/// For each output, which input of its plane was taken, or -1 if its window holds none.
using Choice = std::int32_t;

/// The first of several equal values wins.
void pool_max(Device& device, const Pooling& pooling, ConstValues x, MutableValues y,
              Choice* choices);
/// Takes a value with a probability in proportion to it. Like its expectation, it takes only
/// float32 without gaps.
void pool_sample(Device& device, const Pooling& pooling, ConstValues x, Random random,
                 MutableValues y, Choice* choices);
void pool_choice_backward(Device& device, const Pooling& pooling, ConstValues dy,
                          const Choice* choices, MutableValues dx);

/// What pool_sample gives on average.
void pool_expectation(Device& device, const Pooling& pooling, ConstValues x, MutableValues y);
void pool_expectation_backward(Device& device, const Pooling& pooling, ConstValues x,
                               ConstValues dy, MutableValues dx);

/// Divides by the size of the window within the padded input.
void pool_average(Device& device, const Pooling& pooling, ConstValues x, MutableValues y);
void pool_average_backward(Device& device, const Pooling& pooling, ConstValues dy,
                           MutableValues dx);

}  // namespace lungo
