#include <cmath>

#include "layers/vision/images.hpp"

namespace lungo {
namespace {

// y = x * base^-beta, where base = k + weight * (the sum of x^2 around x).
struct Response {
  // Calls `visit(j)` for each neighbour j of value i, itself included.
  template <typename Visit>
  LUNGO_KERNEL float sum_around(Index i, const Visit& visit) const {
    const Index channel = i / (height * width) % channels;
    const Index row = i / width % height;
    const Index column = i % width;
    float sum = 0;
    for (Index c = -std::min(deep, channel); c <= std::min(deep, channels - 1 - channel); ++c) {
      for (Index h = -std::min(wide, row); h <= std::min(wide, height - 1 - row); ++h) {
        for (Index w = -std::min(wide, column); w <= std::min(wide, width - 1 - column); ++w) {
          sum += visit(i + (c * height + h) * width + w);
        }
      }
    }
    return sum;
  }

  Index channels = 0;
  Index height = 0;
  Index width = 0;
  Index deep = 0;  // How far the neighbourhood reaches across channels...
  Index wide = 0;  // ...and within one.
  float k = 1;
  float weight = 0;
  float beta = 0;
};

LUNGO_KERNEL void respond(Index i, const Response& response, const float* x, float* base,
                          float* y) {
  base[i] =
      response.k + response.weight * response.sum_around(i, [=](Index j) { return x[j] * x[j]; });
  y[i] = x[i] * std::pow(base[i], -response.beta);
}

LUNGO_KERNEL void respond_backward(Index i, const Response& response, const float* x,
                                   const float* base, const float* y, const float* dy, float* dx) {
  const float felt = response.sum_around(i, [=](Index j) { return dy[j] * y[j] / base[j]; });
  dx[i] =
      dy[i] * std::pow(base[i], -response.beta) - 2 * response.weight * response.beta * x[i] * felt;
}

class Lrn : public Layer {
 public:
  explicit Lrn(const LayerSpec& spec) {
    const Params params = spec.params.child("lrn_param");
    const auto size = params.get<Index>("local_size");
    if (size % 2 == 0) {
      throw Error(params.where("local_size"), "its `local_size` is even", "make it odd");
    }
    response_.weight = params.get<float>("alpha") / static_cast<float>(size);
    response_.beta = params.get<float>("beta");
    if (params.get<std::string>("norm_region") == "ACROSS_CHANNELS") {
      response_.deep = size / 2;
      response_.k = params.get<float>("k");
    } else {  // Caffe ignores `k` here.
      response_.wide = size / 2;
      response_.weight /= static_cast<float>(size);
    }
  }

  void declare(Declaration& d) const override {
    require_images(d.inputs[0]);
    d.output(d.inputs[0]);
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override { r.saved = {r.inputs[0].count()}; }

  void forward(const Context& c) const override {
    parallel_for<respond>(c.device, c.inputs[0].count(), response_for(c.inputs[0].shape),
                          c.inputs[0].data, c.saved[0].data, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    parallel_for<respond_backward>(c.device, c.inputs[0].count(), response_for(c.inputs[0].shape),
                                   c.inputs[0].data, c.saved[0].data, c.outputs[0].data,
                                   c.output_gradients[0].data, c.input_gradients[0].data);
  }

 private:
  Response response_for(const Shape& shape) const {
    Response response = response_;
    response.channels = shape[1];
    response.height = shape[2];
    response.width = shape[3];
    return response;
  }

  Response response_;
};

const RegisterLayer<Lrn> kLrn(
    {.name = "LRN",
     .summary = "Local response normalisation, across channels or within each.",
     .options = {"lrn_param"}});

}  // namespace
}  // namespace lungo
