#include "device/cpu/convolvers/parts.hpp"

#include "device/cpu/spin_throttle.hpp"

namespace lungo::cpu {

void in_parts(Index parts, const std::function<void(Index)>& work) {
  if (parts > 1) throttle_spinning_on_shared_cores();
#pragma omp parallel for schedule(static, 1) if (parts > 1)
  for (Index part = 0; part < parts; ++part) work(part);
}

}  // namespace lungo::cpu
