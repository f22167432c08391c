// What `lungo predict` does to an image, as operators at the start of the model.
#pragma once

#include "export/deployed_net.hpp"
#include "export/onnx/builder.hpp"

namespace lungo::deploy {

/// In place of the net's own input: bytes, as batch, height, width and channels, with blue first.
Port port_for_images(const Port& own, const ImageInput& input);

/// From that to the net's input, of this shape. `info` says where padding begins.
Wire preprocess(const Wire& images, const std::optional<Wire>& info, const ImageInput& input,
                const Shape& shape);

}  // namespace lungo::deploy
