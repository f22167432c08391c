// A Tensor without its shape, for kernels that know the sizes and step through the memory.
#pragma once

#include <concepts>
#include <type_traits>

#include "lungo/tensor.hpp"

namespace lungo {

template <typename Float>
struct ValuePointer {
  template <typename T>
  using Like = std::conditional_t<std::is_const_v<Float>, const T, T>;

  ValuePointer() = default;
  /// Values of any type can be put into memory that is counted in floats.
  ValuePointer(Float* room, DataType of = DataType::kFloat32, Index gap_after_pixel = 0)
      : address(room), type(of), gap(gap_after_pixel) {}
  ValuePointer(const Tensor& t) : address(t.address()), type(t.type), gap(t.gap) {}
  template <std::same_as<float> Mutable>
  ValuePointer(const ValuePointer<Mutable>& other)
      : ValuePointer(other.words(), other.type, other.gap) {}

  bool is_bf16() const { return type == DataType::kBf16; }
  explicit operator bool() const { return address != nullptr; }
  template <typename T>
  Like<T>* as() const {
    return detail::checked_cast<Like<T>>(address, type);
  }
  /// For code that only moves the values, or hands them to a library.
  Float* words() const { return static_cast<Float*>(address); }

  ValuePointer operator+(Index values) const {
    ValuePointer later = *this;
    if (*this) later.address = static_cast<Like<char>*>(address) + values * bytes_of(type);
    return later;
  }

  Like<void>* address = nullptr;
  DataType type = DataType::kFloat32;
  Index gap = 0;
};

using ConstValues = ValuePointer<const float>;
using MutableValues = ValuePointer<float>;

}  // namespace lungo
