// Activations in float32 or bf16. A `float*` stands for the memory of either, as in a Tensor.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "lungo/shape.hpp"

namespace lungo {

enum class Precision { kFloat32, kBf16 };

/// The upper half of a float. Kernels read and assign it as they do one.
struct Bf16 {
  /// To the nearest, and from a tie to the even one. A GPU's NaN would carry into the sign.
  constexpr Bf16& operator=(float value) {
    const auto whole = std::bit_cast<std::uint32_t>(value);
    const bool is_number = (whole & 0x7FFFFFFF) <= 0x7F800000;
    bits = static_cast<std::uint16_t>((whole + (is_number ? 0x7FFF + (whole >> 16 & 1) : 0)) >> 16);
    return *this;
  }
  constexpr operator float() const {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
  }

  std::uint16_t bits;
};

/// The room that this many values take.
constexpr Index floats_for(Index count, Precision precision) {
  return precision == Precision::kBf16 ? divide_up(count, 2) : count;
}

/// Gives memory the type of its values.
template <typename Value>
struct As {
  Value* operator()(float* memory) const { return reinterpret_cast<Value*>(memory); }
  const Value* operator()(const float* memory) const {
    return reinterpret_cast<const Value*>(memory);
  }
};

/// Calls `work(As<float>())` or `work(As<Bf16>())`.
template <typename Work>
void in_precision(Precision precision, const Work& work) {
  precision == Precision::kBf16 ? work(As<Bf16>()) : work(As<float>());
}

/// A pointer to values whose precision is known only at run time.
template <typename Float>
class ValuePointer {
  template <typename Value>
  using Like = std::conditional_t<std::is_const_v<Float>, const Value, Value>;

 public:
  ValuePointer() = default;
  ValuePointer(Float* memory, Precision precision = Precision::kFloat32)
      : address_(memory), precision_(precision) {}

  Precision precision() const { return precision_; }
  bool is_bf16() const { return precision_ == Precision::kBf16; }
  explicit operator bool() const { return address_ != nullptr; }
  template <typename Value>
  Like<Value>* as() const {
    return static_cast<Like<Value>*>(address_);
  }
  /// Of bf16, only at an even offset.
  Float* memory() const { return as<float>(); }

  ValuePointer operator+(Index values) const {
    ValuePointer later = *this;
    later.address_ = as<char>() + values * (is_bf16() ? 2 : 4);
    return later;
  }

 private:
  Like<void>* address_ = nullptr;
  Precision precision_ = Precision::kFloat32;
};

using ConstValues = ValuePointer<const float>;
using MutableValues = ValuePointer<float>;

}  // namespace lungo
