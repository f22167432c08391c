// What every export starts from: the layers that the wanted blobs need, with their weights.
#pragma once

#include "predict/image_input.hpp"

namespace lungo::deploy {

struct Request {
  Params net;
  NetOptions options;  ///< `keep` names the blobs to give, and by default they are the outputs.
  std::vector<std::string> weights;
  DataDescription data;
  ImageOptions images;
  bool preprocess = false;
  std::vector<float> thresholds;  ///< By label, if the model has its own.
};

struct DeployedLayer {
  Params params;
  Node node;
  StoredLayer stored;  ///< Its weights.

  /// What this layer makes of inputs whose values may be left out, if it reads only their shapes.
  Array evaluate(Backend& cpu, const std::vector<Array>& inputs) const;
};

struct DeployedNet {
  Request request;  ///< With the shapes of the inputs settled.
  /// Only for a net that reads images, or if the request says how to prepare them.
  std::optional<ImageInput> images;
  Graph graph;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<DeployedLayer> layers;  ///< Without those that give the inputs.

  const Shape& shape(ValueId id) const { return graph.values[id].shape; }
  const std::string& name(ValueId id) const { return graph.values[id].name; }
};

/// Throws Error if the weights lack a layer.
DeployedNet load(const Request& request, Backend& cpu);
/// The same with all its layers, even those that read its data and score it.
DeployedNet load_as_tested(const Request& request, Backend& cpu);

/// An image of one shade, at the size to which `input` resizes.
Image plain_image(const ImageInput& input, int channels, std::uint8_t shade);

}  // namespace lungo::deploy
