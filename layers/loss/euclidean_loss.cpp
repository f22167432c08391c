#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void half_square(Index sample, Index at, Index size, const float* a, const float* b,
                              Terms terms) {
  const Index i = sample * size + at;
  terms.values[i] = (a[i] - b[i]) * (a[i] - b[i]) / 2;
  terms.counts[i] = at == 0 ? 1 : 0;
}

LUNGO_KERNEL void difference(Index i, const float* own, const float* other,
                             const float* term_gradient, float* gradient) {
  gradient[i] = *term_gradient * (own[i] - other[i]);
}

class EuclideanLoss : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.require_rank(1);
    const Shape& a = d.inputs[0];
    const Shape& b = d.inputs[1];
    if (b.rank() == 0 || a[0] != b[0] || a.count(1) != b.count(1)) {
      throw Error(fmt::format("it cannot compare shapes {} and {}", a.str(), b.str()),
                  "give both bottoms the same batch, and as many values for each sample");
    }
    d.loss_output(a.count());
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const Shape& shape = c.inputs[0].shape;
    parallel_for<half_square>(c.device, Grid{shape[0], shape.count(1)}, shape.count(1),
                              c.inputs[0].data, c.inputs[1].data, c.terms);
  }

  void backward(const Context& c) const override {
    for (const int i : {0, 1}) {
      if (!c.input_gradients[i]) continue;
      parallel_for<difference>(c.device, c.inputs[i].count(), c.inputs[i].data,
                               c.inputs[1 - i].data, c.term_gradient, c.input_gradients[i].data);
    }
  }
};

const RegisterLayer<EuclideanLoss> kEuclideanLoss(
    {.name = "EuclideanLoss",
     .summary = "Half the squared distance between two bottoms, averaged over the batch.",
     .inputs = {2},
     .outputs = {0, 1},
     .cases = [](Cases& c) {
       c.add("rows", "", {normal({3, 7}), normal({3, 7})});
       c.add_layer("other_shape", "loss_weight: 0.3", {normal({2, 3, 2, 2}), normal({2, 12})});
       c.add("one_axis", "", {normal({5}), normal({5})});
     }});

}  // namespace
}  // namespace lungo
