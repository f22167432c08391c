#include <fmt/core.h>

#include "layers/vision/images.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

template <bool Adds>
struct ScalePlanes {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    float value = factors[at.image * channels + at.channel] * x[i];
    if constexpr (Adds) value += addend[i];
    y[i] = value;
  }

  Index channels;
  const float* factors;
  const float* x;
  const float* addend;
  float* y;
};

struct FactorGradient {
  template <int Most>
  LUNGO_KERNEL void run(Index image, Index first, Index count) const {
    std::array<float, Most> sums;
    for (Index c = 0; c < count; ++c) sums[c] = 0;
    for (Index pixel = 0; pixel < images.pixels(); ++pixel) {
      const Index at = images.index(image, first, pixel);
      for (Index c = 0; c < count; ++c) sums[c] += x[at + c] * dy[at + c];
    }
    for (Index c = 0; c < count; ++c) gradients[image * images.channels + first + c] = sums[c];
  }

  Images images;
  const float* x;
  const float* dy;
  float* gradients;
};

class Axpy : public Layer {
 public:
  void declare(Declaration& d) const override {
    const Shape& x = d.inputs[1];
    require_images(x);
    const Shape planes = x.slice(0, 2);
    if ((d.inputs[0] != planes && d.inputs[0] != planes.append({1, 1})) || d.inputs[2] != x) {
      throw Error(
          fmt::format("its bottoms need the shapes {0}x1x1, {1} and {1}", planes.str(), x.str()),
          "give the factors, the blob that they multiply, and the blob to add");
    }
    d.output(x);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_reads({0, 1});
    r.in_place = r.gradient_in_place = {.input = 2};
  }

  void forward(const Context& c) const override {
    const Images images(c.inputs[1].shape, c.layout);
    for_each_place(c.device, images,
                   ScalePlanes<true>{images.channels, c.inputs[0].data, c.inputs[1].data,
                                     c.inputs[2].data, c.outputs[0].data});
  }

  void backward(const Context& c) const override {
    const Images images(c.inputs[1].shape, c.layout);
    const Tensor& dy = c.output_gradients[0];
    if (float* gradients = c.input_gradients[0].data) {
      for_each_channel_run(c.device, {images.images, images.channels, 1}, c.layout,
                           FactorGradient{images, c.inputs[1].data, dy.data, gradients});
    }
    if (float* dx = c.input_gradients[1].data) {
      for_each_place(c.device, images,
                     ScalePlanes<false>{images.channels, c.inputs[0].data, dy.data, nullptr, dx});
    }
    if (c.input_gradients[2]) c.device.copy(dy.data, c.input_gradients[2].data, dy.count());
  }

  static void to_onnx(const Translation& t) {
    t.give(reshape(t.bottom(0), {0, 0, 1, 1}) * t.bottom(1) + t.bottom(2));
  }
};

const RegisterLayer<Axpy> kAxpy(
    {.name = "Axpy",
     .summary = "Computes a * x + y from three bottoms, where a has one value for each plane of x.",
     .inputs = {3},
     .cases = [](Cases& c) {
       const Draw image = normal({2, 3, 4, 5});
       c.add("planes", "", {normal({2, 3, 1, 1}), image, image});
       c.add("wide", "", {normal({2, 521}), normal({2, 521, 1, 2}), normal({2, 521, 1, 2})});
     }});

}  // namespace
}  // namespace lungo
