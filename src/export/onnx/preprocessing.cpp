#include "export/onnx/preprocessing.hpp"

namespace lungo::deploy {
namespace {

// Where a net keeps an image's proportions, the caller places it, and so knows where boxes lie.
bool stretches(const ImageInput& input) {
  return input.geometry().resizes[0].mode == augment::Resize::Mode::kWarp;
}

Wire stretched_and_cropped(Wire x, const ImageInput& input, const Shape& shape) {
  const Ints sides = {input.size()->height, input.size()->width};
  const Wire sizes = concat({op("Shape", {x}, {{"end", 2}}), x.builder->ints(sides)}, 0);
  x = op("Round", {op("Resize", {x, {}, {}, sizes}, {{"mode", "linear"}})});
  for (const int axis : {2, 3}) {
    const Index spare = sides[axis - 2] - shape[axis];
    if (spare > 0) x = slice(x, axis, spare / 2, spare / 2 + shape[axis]);
  }
  return x;
}

// What becomes of a black and of a white image says how the net scales and shifts each value.
Wire normalized(const Wire& x, const ImageInput& input, const Shape& shape) {
  constexpr std::uint8_t kWhite = 255;
  const auto prepared = [&](std::uint8_t shade) {
    const auto channels = static_cast<int>(shape[1]);
    for (auto& [name, array] : input.prepare(plain_image(input, channels, shade)).inputs) {
      if (array.shape.rank() == 4) return std::move(array.values);
    }
    return std::vector<float>{};
  };
  const std::vector<float> black = prepared(0);
  const std::vector<float> white = prepared(kWhite);
  std::vector<float> scales;
  std::vector<float> shifts;
  for (Index at = 0; at < shape.count(1); at += shape.count(2)) {
    scales.push_back((white[at] - black[at]) / kWhite);
    shifts.push_back(black[at]);
  }
  Builder& b = *x.builder;
  const Shape by_channel{shape[1], 1, 1};
  const bool by_pixel = !input.transform().mean_file.empty();
  return x * b.floats(by_channel, scales) +
         (by_pixel ? b.floats(shape.slice(1), black) : b.floats(by_channel, shifts));
}

Wire with_padding_zeroed(const Wire& x, const Wire& info) {
  const Wire sizes = reshape(info, {-1, 3, 1, 1});
  const Wire rows = op("Less", {unsqueeze(places_along(x, 2), {1}), slice(sizes, 1, 0, 1)});
  const Wire columns = op("Less", {places_along(x, 3), slice(sizes, 1, 1, 2)});
  return where(op("And", {rows, columns}), x, 0);
}

}  // namespace

Port port_for_images(const Port& own, const ImageInput& input) {
  Port port{own.name, {own.dims[0], own.dims[2], own.dims[3], own.dims[1]}, Type::kByte};
  if (!stretches(input)) return port;
  port.dims[1] = "height";
  port.dims[2] = "width";
  return port;
}

Wire preprocess(const Wire& images, const std::optional<Wire>& info, const ImageInput& input,
                const Shape& shape) {
  Wire x = transpose(cast(images, Type::kFloat), {0, 3, 1, 2});
  if (stretches(input)) x = stretched_and_cropped(x, input, shape);
  if (input.transform().rgb && shape[1] == 3) x = gather(x, 1, {2, 1, 0});
  x = normalized(x, input, shape);
  return info ? with_padding_zeroed(x, *info) : x;
}

}  // namespace lungo::deploy
