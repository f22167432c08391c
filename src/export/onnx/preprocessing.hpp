// What `lungo predict` does to a picture, as operators at the start of the model.
#pragma once

#include "export/deployed_net.hpp"
#include "export/onnx/builder.hpp"

namespace lungo::deploy {

/// In place of the net's own input: bytes, as batch, height, width and channels, with blue first.
Port port_for_pictures(const Port& own, const PictureInput& input);

/// From that to the net's input, of this shape. `info` says where padding begins.
Wire preprocess(const Wire& pictures, const std::optional<Wire>& info, const PictureInput& input,
                const Shape& shape);

}  // namespace lungo::deploy
