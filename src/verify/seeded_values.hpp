// Operands for checks that call a device without a net.
#pragma once

#include <utility>

#include "device/elementwise.hpp"
#include "verify/trial.hpp"

namespace lungo::verify {

/// Between -1 and 1 and never 0, with so few bits that no precision rounds them.
class SeededValues {
 public:
  SeededValues(Backend& device, Index count, DataType type, std::uint64_t seed, float factor = 1)
      : device_(device), count_(count), type_(type), memory_(device.allocate(count, "a check")) {
    std::vector<float> values(count);
    const Random random(seed);
    for (Index i = 0; i < count; ++i)
      values[i] = factor * static_cast<float>(2 * random.below(i, 128) - 127) / 128;
    device.write(values, floats());
    if (type == DataType::kFloat32) return;
    const Memory whole =
        std::exchange(memory_, device.allocate(floats_for(count, type), "a check"));
    convert_type(device, count, whole.get(), this->values());
  }

  MutableValues values() const { return {memory_.get(), type_}; }
  float* floats() const { return memory_.get(); }

  Array read() const {
    if (type_ == DataType::kFloat32) return {{count_}, device_.to_host(floats(), count_)};
    const Memory whole = device_.allocate(count_, "a check");
    convert_type(device_, count_, values(), whole.get());
    return {{count_}, device_.to_host(whole.get(), count_)};
  }

 private:
  Backend& device_;
  Index count_;
  DataType type_;
  Memory memory_;
};

}  // namespace lungo::verify
