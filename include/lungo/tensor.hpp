// Memory on a device that knows its shape, the type of its values and their order.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "lungo/shape.hpp"

namespace lungo {

/// The order of a tensor's values in memory. Its Shape is in Caffe's order in either case.
enum class Layout {
  kPlanar,        ///< NCHW: the last axis varies fastest.
  kChannelsLast,  ///< NHWC. Only a tensor with four axes can be.
};

enum class DataType { kFloat32, kBf16, kInt8 };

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

constexpr Index bytes_of(DataType type) {
  return type == DataType::kFloat32 ? 4 : (type == DataType::kBf16 ? 2 : 1);
}

/// The room that this many values take.
constexpr Index floats_for(Index count, DataType type) {
  return divide_up(count * bytes_of(type), 4);
}

namespace detail {

constexpr DataType type_of(const float* /*values*/) {
  return DataType::kFloat32;
}
constexpr DataType type_of(const Bf16* /*values*/) {
  return DataType::kBf16;
}
constexpr DataType type_of(const std::int8_t* /*values*/) {
  return DataType::kInt8;
}

[[noreturn]] void throw_wrong_type(DataType held, DataType asked);

template <typename T, typename Void>
T* checked_cast(Void* memory, DataType held) {
  T* values = static_cast<T*>(memory);
  if (values != nullptr && held != type_of(values)) throw_wrong_type(held, type_of(values));
  return values;
}

}  // namespace detail

/// Where a value lies in a tensor without gaps and, in NHWC, how many pixels come before its own.
struct ValueIndex {
  constexpr operator Index() const { return index; }

  Index index = 0;
  Index pixel = 0;
};

/// A tensor as a kernel takes it.
template <typename T>
struct TensorView {
  constexpr T& operator[](ValueIndex at) const { return data[at.index + at.pixel * gap]; }

  T* data = nullptr;
  Index gap = 0;
};

/// Borrowed memory, which only kernels and the device's methods may touch. Unless a layer declares
/// that it takes more, it gets float32 in NCHW, without gaps and on a 256-byte boundary.
struct Tensor {
  float* data = nullptr;  ///< Null for any other type.
  Shape shape;
  DataType type = DataType::kFloat32;
  Layout layout = Layout::kPlanar;
  /// An NHWC tensor may be some of a wider one's channels. This many others follow each pixel.
  Index gap = 0;
  void* other_data = nullptr;  ///< For any other type.

  Index count() const { return shape.count(); }
  /// How many values lie between neighbours along an axis.
  Index stride(int axis) const {
    if (layout == Layout::kPlanar) return shape.count(axis + 1);
    return axis == 1 ? 1 : shape.count(axis == 0 ? 2 : axis + 1) * (shape[1] + gap);
  }

  void* address() const { return type == DataType::kFloat32 ? data : other_data; }
  /// Throws Error unless the values have this type.
  template <typename T>
  T* as() const {
    return detail::checked_cast<T>(address(), type);
  }
  /// False for a tensor that is not available, such as a gradient that nobody needs.
  explicit operator bool() const { return address() != nullptr; }
};

/// Makes views of tensors whose values are `T`.
template <typename T>
struct ViewAs {
  template <typename Values>
  auto operator()(const Values& values) const {
    auto* data = values.template as<T>();
    return TensorView<std::remove_pointer_t<decltype(data)>>{data, values.gap};
  }
};

/// Calls `work(ViewAs<Bf16>())` for bf16, and otherwise `work(ViewAs<float>())`.
template <typename Work>
void with_views(DataType type, const Work& work) {
  type == DataType::kBf16 ? work(ViewAs<Bf16>()) : work(ViewAs<float>());
}

}  // namespace lungo
