// What the parts of the module lungo._core share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "lungo/shape.hpp"

namespace lungo::python {

namespace nb = nanobind;
using namespace nb::literals;

using Dims = std::vector<Index>;
using Path = std::filesystem::path;
using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// A NumPy array that owns the values.
template <typename T>
nb::object to_numpy(std::vector<T> values, const Dims& dims) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  owned->reserve(1);  // Even an empty array needs an address.
  T* data = owned->data();
  const nb::capsule owner(owned.release(),
                          [](void* held) noexcept { delete static_cast<std::vector<T>*>(held); });
  const std::vector<std::size_t> sizes(dims.begin(), dims.end());
  return nb::cast(nb::ndarray<nb::numpy, T>(data, sizes.size(), sizes.data(), owner));
}

inline Shape shape_of(const Floats& array) {
  return Shape(Dims(array.shape_ptr(), array.shape_ptr() + array.ndim()));
}

/// Bytes that are not UTF-8 are replaced.
inline nb::str to_text(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void bind_net(nb::module_& module);
void bind_solver(nb::module_& module);
void bind_predictor(nb::module_& module);

}  // namespace lungo::python
