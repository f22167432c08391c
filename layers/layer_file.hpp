// What a built-in layer's file starts from: the public headers, and the words of its test cases and
// its ONNX form. ONNX's other operators are found by their arguments.
#pragma once

#include "lungo/gradient_check.hpp"
#include "lungo/onnx.hpp"

namespace lungo {

using activations::sigmoid, activations::softplus;
using deploy::axes_between, deploy::concat, deploy::op;
using deploy::Builder, deploy::Highest, deploy::Ints, deploy::Translation, deploy::Wire;
using verify::Cases, verify::Draw;
using verify::labels, verify::markers, verify::normal, verify::objects, verify::positive,
    verify::separated;

/// For tensors and scratch that hold structs: the room that some take, and the first of them.
template <typename Item>
constexpr Index floats_of(Index items) {
  return divide_up(items * Index{sizeof(Item)}, sizeof(float));
}
template <typename Item>
Item* items_in(const Tensor& tensor) {
  return reinterpret_cast<Item*>(tensor.data);
}

}  // namespace lungo
