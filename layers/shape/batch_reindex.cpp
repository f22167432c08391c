#include "layers/common/rows.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class BatchReindex : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.require_rank(1);
    if (d.inputs[1].rank() != 1) {
      throw Error("its second bottom needs exactly one axis",
                  "give the batch first, and then a list of the samples to take");
    }
    d.output(d.inputs[0].with(0, d.inputs[1][0]));
    d.labels = {.input = 1, .classes = d.inputs[0][0]};
    d.inputs_without_gradient = {1};
    d.layouts = Layouts::kAny;
  }

  void reserve(Reservation& r) const override { r.backward_reads({1}); }

  void forward(const Context& c) const override {
    pick_rows(c.device, c.inputs[1], c.inputs[0], c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Tensor& dx = c.input_gradients[0];
    c.device.zero(dx.data, dx.count());
    add_to_rows(c.device, c.inputs[1], c.output_gradients[0].data, dx);
  }
};

const RegisterLayer<BatchReindex> kBatchReindex(
    {.name = "BatchReindex",
     .summary = "Takes the samples of the first bottom whose numbers the second lists.",
     .inputs = {2},
     .cases = [](Cases& c) {
       c.add("repeats", "", {normal({4, 3, 2, 5}), labels({7}, 4)});
       c.add("values", "", {normal({9}), labels({4}, 9)});
     }});

}  // namespace
}  // namespace lungo
