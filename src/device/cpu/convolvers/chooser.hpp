// Which of Lungo's own convolvers takes a problem.
#pragma once

#include <optional>

#include "device/backend.hpp"
#include "device/cpu/convolvers/convolvers.hpp"

namespace lungo::cpu {

/// With the widest kernels that this CPU runs, of no more lanes than these, that meet the options.
std::optional<Crew> crew_for(const Backend& device, Index most_lanes);

class Chooser {
 public:
  explicit Chooser(const Crew& crew);

  /// Null if none does. That depends on neither the batch nor the size of the images.
  Convolver* convolver_for(const Convolution& problem) const;
  const Int8Convolver* int8_convolver_for(const Convolution& problem) const;

  bool multiplies_in_bf16() const { return crew_.pairs != nullptr; }
  bool convolves_bf16(const Convolution& problem) const;

  /// As Backend's. Winograd and the direct way read the same order.
  bool can_pack_filters(const Convolution& problem) const;
  void pack_filters(const Tensor& filters) const;

 private:
  Crew crew_;
  std::unique_ptr<Convolver> winograd_;
  std::unique_ptr<Convolver> direct_;
  std::unique_ptr<Convolver> depthwise_;
  std::unique_ptr<Int8Convolver> int8_;
};

}  // namespace lungo::cpu
