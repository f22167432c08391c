// Runs one layer by itself, so that an export need not restate what the layer computes.
#include <algorithm>

#include "export/deployed_net.hpp"

namespace lungo::deploy {

Array DeployedLayer::evaluate(Backend& cpu, const std::vector<Array>& inputs) const {
  std::vector<Memory> memory;
  const auto tensor = [&](const Shape& shape, std::span<const float> values = {}) {
    memory.push_back(cpu.allocate(std::max<Index>(shape.count(), 1), "exporting a layer"));
    if (!values.empty()) cpu.write(values, memory.back().get());
    return Tensor{memory.back().get(), shape};
  };

  Declaration declared;
  std::vector<Tensor> bottoms;
  for (const Array& input : inputs) {
    declared.inputs.push_back(input.shape);
    bottoms.push_back(input.values.empty() ? Tensor{nullptr, input.shape}
                                           : tensor(input.shape, input.values));
  }
  node.layer->declare(declared);
  Tensor top = tensor(declared.outputs[0].shape);
  Reservation reserved{cpu,
                       Layout::kPlanar,
                       declared.inputs,
                       {top.shape},
                       std::vector<bool>(inputs.size()),
                       std::vector<bool>(stored.blobs.size())};
  node.layer->reserve(reserved);

  std::vector<Tensor> weights;
  std::vector<Tensor> saved;
  std::vector<Tensor> scratch;
  for (const StoredBlob& blob : stored.blobs) weights.push_back(tensor(blob.shape, blob.values));
  for (const Index floats : reserved.saved) saved.push_back(tensor({floats}));
  for (const Index floats : reserved.forward_scratch) scratch.push_back(tensor({floats}));
  node.layer->forward(
      {cpu, Layout::kPlanar, Random(0), bottoms, {&top, 1}, weights, saved, scratch});

  Array result{top.shape, std::vector<float>(top.shape.count())};
  cpu.read(top.data, result.values);
  return result;
}

}  // namespace lungo::deploy
