#include "device/host_access.hpp"
#include "layer/detection_states.hpp"
#include "layers/detection/ground_truth_rows.hpp"

namespace lungo {
namespace {

// The labels in a blob are resized and rounded, and COCO's scores need them as they were given. So
// the layer only hands the detections on, and a test compares them with the records.
class CocoEvaluate : public Layer {
 public:
  void declare(Declaration& d) const override {
    require_rows(d.inputs[0], 0, DetectionRow::kValues, "detections");
    require_rows(d.inputs[1], 1, GroundTruthRow::kValues, "labelled boxes");
    d.host_values = d.inputs[0].count();
    if (d.inputs.size() > 2) {
      const Shape& masks = d.inputs[2];
      if (masks.rank() != 4 || masks[1] != 1 || masks[2] != masks[3] ||
          masks[0] * DetectionRow::kValues < d.inputs[0].count()) {
        throw Error("its third bottom must hold a square mask for each detection",
                    "check the order of its bottoms: detections, labels, masks");
      }
      d.host_values += masks.count();
    }
    d.output({});
    d.inputs_without_gradient = {0, 1, 2};
    d.samples_apart = true;
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    return std::make_unique<CocoState>();
  }

  void forward(const Context& c) const override {
    auto& state = static_cast<CocoState&>(*c.state);
    const auto fetch = [&](const Tensor& tensor, std::vector<float>& values) {
      values.resize(tensor.count());
      c.device.read(tensor.data, values);
    };
    fetch(c.inputs[0], state.detections);
    if (c.inputs.size() > 2) {
      fetch(c.inputs[2], state.masks);
      state.mask_side = static_cast<int>(c.inputs[2].shape[3]);
    }
    c.device.zero(c.outputs[0].data, 1);
  }
};

const RegisterLayer<CocoEvaluate> kCocoEvaluate(
    {.name = "CocoEvaluate",
     .summary =
         "In a test, COCO's average precision of detections against an AnnotatedData layer's "
         "labels: of their boxes or, given a third bottom, of their masks.",
     .inputs = {2, 3},
     .has_gradient = false,
     .role = LayerRole::kCocoEvaluator});

}  // namespace
}  // namespace lungo
