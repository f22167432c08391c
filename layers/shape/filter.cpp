#include <fmt/core.h>

#include "layers/common/rows.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class Filter : public Layer {
 public:
  explicit Filter(const LayerSpec& spec) : selector_(spec.inputs - 1) {
    if (spec.outputs != selector_) {
      throw Error(fmt::format("it has {} bottoms and {} tops", spec.inputs, spec.outputs),
                  "give a `top` for each `bottom` but the last, which selects");
    }
  }

  void declare(Declaration& d) const override {
    constexpr Index kMostSamples = 1 << 24;  // Their numbers are floats.
    const Shape& selector = d.inputs[selector_];
    if (selector.rank() == 0 || selector.count(1) != 1 || selector[0] > kMostSamples) {
      throw Error("its last bottom must hold one value for each sample, and at most 2^24",
                  "put the bottom that selects last");
    }
    for (int i = 0; i < selector_; ++i) {
      if (d.inputs[i].rank() == 0 || d.inputs[i][0] != selector[0]) {
        throw Error(
            fmt::format("it cannot filter shape {} by {} values", d.inputs[i].str(), selector[0]),
            "give all its bottoms the same batch");
      }
      d.outputs.push_back({.shape = d.inputs[i], .depends_on_data = true});
    }
    d.inputs_without_gradient = {selector_};
  }

  void reserve(Reservation& r) const override {
    r.saved = {r.inputs[selector_].count()};
    r.backward_reads({});
  }

  // The host needs the count to shape the tops, so this waits for a GPU.
  void forward(const Context& c) const override {
    std::vector<float> selector(c.inputs[selector_].count());
    c.device.read(c.inputs[selector_].data, selector);
    std::vector<float> kept;
    for (std::size_t sample = 0; sample < selector.size(); ++sample) {
      if (selector[sample] != 0) kept.push_back(static_cast<float>(sample));
    }
    if (!kept.empty()) c.device.write(kept, c.saved[0].data);
    for (int i = 0; i < selector_; ++i) {
      c.shrink_output(i, c.inputs[i].shape.with(0, std::ssize(kept)));
      pick_rows(c.device, kept_samples(c), c.inputs[i], c.outputs[i].data);
    }
  }

  void backward(const Context& c) const override {
    for (int i = 0; i < selector_; ++i) {
      const Tensor& dx = c.input_gradients[i];
      if (!dx) continue;
      c.device.zero(dx.data, dx.count());
      add_to_rows(c.device, kept_samples(c), c.output_gradients[i].data, dx);
    }
  }

 private:
  static Tensor kept_samples(const Context& c) {
    return {c.saved[0].data, {c.outputs[0].shape[0]}};
  }

  int selector_;
};

const RegisterLayer<Filter> kFilter(
    {.name = "Filter",
     .summary = "Keeps the samples for which the last bottom is not 0, which may be none.",
     .inputs = {2, Arity::kAny},
     .outputs = {1, Arity::kAny},
     .cases = [](Cases& c) {
       c.add("two_blobs", "", {normal({9, 3, 2, 2}), normal({9}), labels({9, 1, 1, 1}, 3, 0)}, 2);
       c.add("all", "", {normal({4, 5}), positive({4})});
     }});

}  // namespace
}  // namespace lungo
