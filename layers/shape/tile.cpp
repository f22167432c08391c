#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void repeat_block(Index copy, Index at, Index tiles, Index size, const float* x,
                               float* y) {
  y[copy * size + at] = x[copy / tiles * size + at];
}

LUNGO_KERNEL void sum_copies(Index block, Index at, Index tiles, Index size, const float* dy,
                             float* dx) {
  float sum = 0;
  for (Index tile = 0; tile < tiles; ++tile) sum += dy[(block * tiles + tile) * size + at];
  dx[block * size + at] = sum;
}

class Tile : public Layer {
 public:
  explicit Tile(const LayerSpec& spec)
      : params_(spec.params.child("tile_param")),
        axis_(params_),
        tiles_(params_.get<Index>("tiles")) {
    if (tiles_ < 1) {
      throw Error(params_.where("tiles"), "it needs a `tiles` of 1 or more",
                  "set it to the number of copies");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    const int axis = axis_.of(input);
    d.output(input.with(axis, Shape{input[axis], tiles_}.count()));
    d.samples_apart = axis > 0;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    const Grid blocks = blocks_of(c.inputs[0].shape);
    parallel_for<repeat_block>(c.device, Grid{blocks.rows * tiles_, blocks.columns}, tiles_,
                               blocks.columns, c.inputs[0].data, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Grid blocks = blocks_of(c.inputs[0].shape);
    parallel_for<sum_copies>(c.device, blocks, tiles_, blocks.columns, c.output_gradients[0].data,
                             c.input_gradients[0].data);
  }

  void to_onnx(const Translation& t) const {
    Ints repeats(t.bottom_shape().rank(), 1);
    repeats[axis_.of(t.bottom_shape())] = tiles_;
    t.give(op("Tile", {t.bottom(), t.builder().ints(repeats)}));
  }

 private:
  Grid blocks_of(const Shape& input) const {
    return {input.count(0, axis_.of(input)), input.count(axis_.of(input))};
  }

  Params params_;
  Axis axis_;
  Index tiles_;
};

const RegisterLayer<Tile> kTile({.name = "Tile",
                                 .summary = "Repeats its bottom `tiles` times along one axis.",
                                 .options = {"tile_param"},
                                 .schema = R"(
  optional int32 axis = 1 [default = 1];  // The axis that grows.
  optional int32 tiles = 2;  // How many copies the top holds.)",
                                 .cases = [](Cases& c) {
                                   c.add("channels", "tiles: 3", {normal({2, 3, 2, 5})});
                                   c.add("batch", "tiles: 2 axis: 0", {normal({2, 3})});
                                   c.add("last_axis", "tiles: 4 axis: -1", {normal({2, 3, 1})});
                                 }});

}  // namespace
}  // namespace lungo
