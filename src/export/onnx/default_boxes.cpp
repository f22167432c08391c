// Priors and anchors follow from shapes alone, and so become constants.
#include "export/onnx/translation.hpp"

namespace lungo::deploy {
namespace {

void default_boxes(const Translation& t) {
  std::vector<Array> inputs(t.bottoms());
  for (int i = 0; i < t.bottoms(); ++i)
    inputs[i].shape = {1, 1, t.bottom_size(2, i), t.bottom_size(3, i)};
  const Array& boxes = t.net.constants[t.layer.node.outputs[0]] =
      t.layer.evaluate(t.net.cpu, inputs);
  t.give(t.builder().floats(boxes.shape, boxes.values));
}

const RegisterTranslations kDefaultBoxes = {{"Anchors", default_boxes},
                                            {"PriorBox", default_boxes}};

}  // namespace
}  // namespace lungo::deploy
