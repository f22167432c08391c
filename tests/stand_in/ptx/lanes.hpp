// From a function of one lane's values to an instruction of a warp.
#pragma once

#include <bit>
#include <utility>

#include "stand_in/ptx/kernel.hpp"

namespace stand_in::ptx {

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <typename T>
T value_of(std::uint64_t bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

template <typename T>
std::uint64_t bits_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<BitsOf<T>>(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

template <typename Visit>
void for_lanes(Mask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

template <typename Function, typename... Types, std::size_t... Places>
void map_lanes(const Instruction& instruction, Register* registers, Mask lanes,
               std::index_sequence<Places...> /*places*/) {
  std::uint64_t* result = registers[instruction.operands[0]].data();
  const std::array given{registers[instruction.operands[Places + 1]].data()...};
  const auto one = [&](int lane) {
    result[lane] = bits_of(Function()(value_of<Types>(given[Places][lane])...));
  };
  if (lanes != kAllLanes) return for_lanes(lanes, one);
#pragma GCC ivdep
  for (int lane = 0; lane < kLanes; ++lane) one(lane);
}

/// The function holds nothing, and takes the operands after the result as these types.
template <typename... Types, typename Function>
auto lanewise(Function /*function*/) {
  return +[](const Instruction& instruction, Register* registers, Mask lanes) {
    map_lanes<Function, Types...>(instruction, registers, lanes,
                                  std::index_sequence_for<Types...>());
  };
}

}  // namespace stand_in::ptx
