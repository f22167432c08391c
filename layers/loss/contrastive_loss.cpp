#include <fmt/core.h>

#include <cmath>

#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

struct Contrast {
  Index size;
  float margin;
  bool legacy;  // The margin applies to the squared distance.
};

// A pair's gradient is its `pull` times the difference of its two samples.
LUNGO_KERNEL void contrast_pair(Index pair, Contrast contrast, const float* a, const float* b,
                                const float* similar, float* pulls, Terms terms) {
  float square = 0;
  for (Index i = pair * contrast.size; i < (pair + 1) * contrast.size; ++i) {
    square += (a[i] - b[i]) * (a[i] - b[i]);
  }
  const float distance = std::sqrt(square);
  const float gap = std::max(contrast.margin - (contrast.legacy ? square : distance), 0.0F);
  terms.counts[pair] = 1;
  if (std::abs(similar[pair]) >= 1) {  // Caffe cuts off any fraction.
    terms.values[pair] = square / 2;
    pulls[pair] = 1;
  } else if (contrast.legacy) {
    terms.values[pair] = gap / 2;
    pulls[pair] = gap > 0 ? -1 : 0;
  } else {
    terms.values[pair] = gap * gap / 2;
    pulls[pair] = distance > 0 ? -gap / distance : 0;
  }
}

LUNGO_KERNEL void pull_together(Index pair, Index at, Index size, const float* pulls,
                                const float* own, const float* other, const float* term_gradient,
                                float* gradient) {
  const Index i = pair * size + at;
  gradient[i] = *term_gradient * pulls[pair] * (own[i] - other[i]);
}

class ContrastiveLoss : public Layer {
 public:
  explicit ContrastiveLoss(const LayerSpec& spec)
      : margin_(spec.params.child("contrastive_loss_param").get<float>("margin")),
        legacy_(spec.params.child("contrastive_loss_param").get<bool>("legacy_version")) {}

  void declare(Declaration& d) const override {
    d.require_rank(1);
    const Shape& a = d.inputs[0];
    const Shape& b = d.inputs[1];
    if (b.rank() == 0 || a[0] != b[0] || a.count(1) != b.count(1) || d.inputs[2].count() != a[0]) {
      throw Error(fmt::format("it cannot pair shapes {} and {} with {} labels", a.str(), b.str(),
                              d.inputs[2].count()),
                  "give two batches of one size, and then 1 or 0 for each pair: similar or not");
    }
    d.loss_output(a[0]);
    d.inputs_without_gradient = {2};
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.saved = {r.inputs[0][0]};
    r.backward_reads({0, 1});
  }

  void forward(const Context& c) const override {
    const Shape& shape = c.inputs[0].shape;
    parallel_for<contrast_pair>(c.device, Tasks{shape[0]},
                                Contrast{shape.count(1), margin_, legacy_}, c.inputs[0].data,
                                c.inputs[1].data, c.inputs[2].data, c.saved[0].data, c.terms);
  }

  void backward(const Context& c) const override {
    const Grid pairs{c.inputs[0].shape[0], c.inputs[0].shape.count(1)};
    for (const int i : {0, 1}) {
      if (!c.input_gradients[i]) continue;
      parallel_for<pull_together>(c.device, pairs, pairs.columns, c.saved[0].data, c.inputs[i].data,
                                  c.inputs[1 - i].data, c.term_gradient, c.input_gradients[i].data);
    }
  }

 private:
  float margin_;
  bool legacy_;
};

const RegisterLayer<ContrastiveLoss> kContrastiveLoss(
    {.name = "ContrastiveLoss",
     .summary = "Draws similar pairs together, and pushes other pairs at least `margin` apart.",
     .inputs = {3},
     .outputs = {0, 1},
     .options = {"contrastive_loss_param"},
     .schema = R"(
  // The distance beyond which a dissimilar pair has no loss.
  optional float margin = 1 [default = 1];
  optional bool legacy_version = 2 [default = false];  // The margin is of the squared distance.)",
     .cases = [](Cases& c) {
       c.add("pairs", "margin: 4.3", {normal({12, 9}), normal({12, 9}), labels({12}, 2)}).step =
           0.02F;
       c.add("legacy", "margin: 5 legacy_version: true",
             {normal({9, 3, 1, 1}), normal({9, 3, 1, 1}), labels({9, 1, 1, 1}, 2)});
     }});

}  // namespace
}  // namespace lungo
