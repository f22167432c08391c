#include <fmt/core.h>

#include <array>
#include <utility>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// In both, `copies` sees the broadcast operand with its copies as the channels.
LUNGO_KERNEL void copy_matrices(Index row, Index at, ChannelView copies, const float* x, float* y) {
  y[row * copies.inner + at] = x[row / copies.channels * copies.inner + at];
}

LUNGO_KERNEL void sum_matrices(Index row, Index at, ChannelView copies, const float* dy,
                               float* dx) {
  float sum = 0;
  for (Index copy = 0; copy < copies.channels; ++copy)
    sum += dy[(row * copies.channels + copy) * copies.inner + at];
  dx[row * copies.inner + at] = sum;
}

class MatMul : public Layer {
 public:
  explicit MatMul(const LayerSpec& spec) {
    const Params params = spec.params.child("matmul_param");
    transposed_ = {params.get<bool>("transpose_a"), params.get<bool>("transpose_b")};
    scale_ = params.get<float>("scale");
  }

  void declare(Declaration& d) const override {
    const Problem problem = problem_of(d.inputs[0], d.inputs[1]);
    d.output(problem.top);
    d.flops = 2 * static_cast<double>(problem.top.count()) * static_cast<double>(problem.product.k);
    // Otherwise some bottom's first axis, which may be the batch, is not the top's first axis.
    d.samples_apart = d.inputs[0].rank() > 2 && d.inputs[0].rank() == d.inputs[1].rank();
  }

  void reserve(Reservation& r) const override {
    const Problem problem = problem_of(r.inputs[0], r.inputs[1]);
    std::vector<int> read;
    for (const int i : {0, 1}) {
      const ChannelView& copies = problem.copies[i];
      r.forward_scratch.push_back(copies.channels == 1 ? 0 : copies.positions() * copies.channels);
      if (r.wants_input_gradient[1 - i]) read.push_back(i);
    }
    r.backward_scratch = r.forward_scratch;
    r.backward_reads(read);
  }

  void forward(const Context& c) const override {
    const Problem problem = problem_of(c.inputs[0].shape, c.inputs[1].shape);
    const float* a = operand(c, problem, 0);
    const float* b = operand(c, problem, 1);
    c.device.multiply(problem.product, a, b, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Problem problem = problem_of(c.inputs[0].shape, c.inputs[1].shape);
    const MatrixProduct& p = problem.product;
    for (const int i : {0, 1}) {
      if (!c.input_gradients[i]) continue;
      const float* dy = c.output_gradients[0].data;
      const float* other = operand(c, problem, 1 - i);
      // dA = dY B' and dB = A' dY. A transposed bottom takes the transpose of that.
      MatrixProduct product = i == 0 ? MatrixProduct{p.m, p.k, p.n, false, !p.transpose_b}
                                     : MatrixProduct{p.k, p.n, p.m, !p.transpose_a, false};
      if (transposed_[i])
        product = {product.n, product.m, product.k, !product.transpose_b, !product.transpose_a};
      product.alpha = scale_;
      product.batch = p.batch;

      const ChannelView& copies = problem.copies[i];
      const bool dy_first = (i == 0) != transposed_[i];
      float* dx = c.input_gradients[i].data;
      float* result = copies.channels == 1 ? dx : c.scratch[i].data;
      c.device.multiply(product, dy_first ? dy : other, dy_first ? other : dy, result);
      if (copies.channels != 1)
        parallel_for<sum_matrices>(c.device, Grid{copies.outer, copies.inner}, copies, result, dx);
    }
  }

  void to_onnx(const Translation& t) const {
    std::vector<Wire> operands = t.all_bottoms();
    for (const int i : {0, 1}) {
      Ints order = axes_between(0, t.bottom_shape(i).rank());
      std::swap(order[order.size() - 2], order.back());
      if (transposed_[i]) operands[i] = transpose(operands[i], order);
    }
    t.give(op("MatMul", operands) * scale_);
  }

 private:
  struct Problem {
    Shape top;
    MatrixProduct product;
    std::array<ChannelView, 2> copies;
  };

  Problem problem_of(const Shape& a, const Shape& b) const {
    if (a.rank() < 2 || b.rank() < 2) {
      throw Error(fmt::format("its bottoms need 2 or more axes, and have shapes {} and {}", a.str(),
                              b.str()),
                  "reshape a vector to one row or one column");
    }
    const auto side = [](const Shape& x, bool last) { return x[x.rank() - (last ? 1 : 2)]; };
    const auto [transpose_a, transpose_b] = transposed_;
    const Index m = side(a, transpose_a);
    const Index k = side(a, !transpose_a);
    const Index n = side(b, !transpose_b);
    if (k != side(b, transpose_b)) {
      throw Error(fmt::format("it cannot multiply a {}x{} matrix by a {}x{} one", m, k,
                              side(b, transpose_b), n),
                  "check `transpose_a` and `transpose_b`, and the order of the bottoms");
    }

    const int axes = std::max(a.rank(), b.rank()) - 2;
    const auto padded = [&](const Shape& x) {
      return Shape(Ints(axes + 2 - x.rank(), 1)).append(x);
    };
    const std::array shapes = {padded(a), padded(b)};
    Shape batch = shapes[0].slice(0, axes);
    for (int axis = 0; axis < axes; ++axis) {
      if (batch[axis] == 1) batch = batch.with(axis, shapes[1][axis]);
      if (shapes[1][axis] != 1 && shapes[1][axis] != batch[axis]) {
        throw Error(
            fmt::format("the leading axes of shapes {} and {} do not broadcast", a.str(), b.str()),
            "counting from the end, make each pair of them equal, or one of the two 1");
      }
    }

    Problem problem{batch.append({m, n}),
                    {m, n, k, transpose_a, transpose_b, scale_, 0, batch.count()}};
    if (shapes[1].count(0, axes) == 1 && !transpose_a) {  // One tall product, and no copies.
      problem.product.m *= std::exchange(problem.product.batch, 1);
    } else {
      problem.copies = {copies_of(shapes[0], batch), copies_of(shapes[1], batch)};
    }
    return problem;
  }

  static ChannelView copies_of(const Shape& shape, const Shape& batch) {
    int first = 0;
    int last = batch.rank();
    while (first < last && shape[first] == batch[first]) ++first;
    while (first < last && shape[last - 1] == batch[last - 1]) --last;
    if (shape.count(first, last) != 1) {
      throw Error(fmt::format("shape {} would be broadcast along axes that are not neighbours",
                              shape.str()),
                  "repeat it along one of them with a Tile layer");
    }
    return {shape.count(0, first), batch.count(first, last), shape.count(last)};
  }

  // A bottom with a matrix for each of the batch, which Device::multiply needs.
  static const float* operand(const Context& c, const Problem& problem, int i) {
    const ChannelView& copies = problem.copies[i];
    if (copies.channels == 1) return c.inputs[i].data;
    parallel_for<copy_matrices>(c.device, Grid{copies.outer * copies.channels, copies.inner},
                                copies, c.inputs[i].data, c.scratch[i].data);
    return c.scratch[i].data;
  }

  std::array<bool, 2> transposed_{};
  float scale_;
};

const RegisterLayer<MatMul> kMatMul(
    {.name = "MatMul",
     .summary = "Multiplies the matrices in the last two axes of its bottoms, and broadcasts the "
                "axes before them as NumPy does. It keeps samples apart, as micro-batches need, if "
                "its bottoms have one rank of 3 or more.",
     .inputs = {2},
     .options = {"matmul_param"},
     .schema = R"(
  optional bool transpose_a = 1 [default = false];  // Transposes the first bottom's matrices.
  optional bool transpose_b = 2 [default = false];  // Transposes the second bottom's matrices.
  optional float scale = 3 [default = 1];  // Multiplies the product.)",
     .cases = [](Cases& c) {
       c.add("matrices", "", {normal({3, 4}), normal({4, 5})});
       c.add("batched", "scale: 0.5", {normal({2, 3, 2, 4}), normal({2, 3, 4, 5})});
       c.add("transpose_a", "transpose_a: true", {normal({2, 4, 3}), normal({2, 4, 5})});
       c.add("transpose_b", "transpose_b: true", {normal({2, 3, 4}), normal({2, 5, 4})});
       c.add("shared_a", "", {normal({3, 4}), normal({2, 4, 5})});
       c.add("shared_b", "transpose_b: true", {normal({2, 3, 4}), normal({1, 5, 4})});
       c.add("both_broadcast", "transpose_a: true transpose_b: true scale: -2",
             {normal({2, 1, 4, 2}), normal({1, 3, 5, 4})});
     }});

}  // namespace
}  // namespace lungo
