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
    size_ = params.get<Index>("local_size");
    if (size_ % 2 == 0) {
      throw Error(params.where("local_size"), "its `local_size` is even", "make it odd");
    }
    alpha_ = params.get<float>("alpha");
    across_ = params.get<std::string>("norm_region") == "ACROSS_CHANNELS";
    response_.weight = alpha_ / static_cast<float>(size_);
    response_.beta = params.get<float>("beta");
    if (across_) {
      response_.deep = size_ / 2;
      response_.k = params.get<float>("k");
    } else {  // Caffe ignores `k` here.
      response_.wide = size_ / 2;
      response_.weight /= static_cast<float>(size_);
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

  void to_onnx(const Translation& t) const {
    const Wire x = t.bottom();
    const float beta = response_.beta;
    if (across_)
      return t.give(op(
          "LRN", {x}, {{"size", size_}, {"alpha", alpha_}, {"beta", beta}, {"bias", response_.k}}));
    const Wire mean = op(
        "AveragePool", {x * x},
        {{"kernel_shape", Ints(2, size_)}, {"pads", Ints(4, size_ / 2)}, {"count_include_pad", 1}});
    t.give(x * op("Pow", {mean * alpha_ + 1, t.builder().scalar(-beta)}));
  }

 private:
  Response response_for(const Shape& shape) const {
    Response response = response_;
    response.channels = shape[1];
    response.height = shape[2];
    response.width = shape[3];
    return response;
  }

  Index size_;
  float alpha_;
  bool across_;
  Response response_;
};

const RegisterLayer<Lrn> kLrn(
    {.name = "LRN",
     .summary = "Local response normalisation, across channels or within each.",
     .options = {"lrn_param"},
     .schema = R"(
  enum NormRegion { ACROSS_CHANNELS = 0; WITHIN_CHANNEL = 1; }
  optional uint32 local_size = 1 [default = 5];  // The neighbourhood's side, which is odd.
  optional float alpha = 2 [default = 1];  // Multiplies the mean of its squares.
  optional float beta = 3 [default = 0.75];  // The power of the divisor.
  optional NormRegion norm_region = 4 [default = ACROSS_CHANNELS];  // Where the neighbours lie.
  optional float k = 5 [default = 1];  // Added before that power; 1 within a channel.
  optional Engine engine = 6 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("across", "", {normal({2, 7, 3, 2})});
       c.add("options", "local_size: 3 alpha: 2 beta: 0.6 k: 1.5 engine: CAFFE",
             {normal({2, 16, 2, 2})});
       c.add("beyond_the_channels", "local_size: 9", {normal({1, 3, 2, 3})});
       c.add("within", "norm_region: WITHIN_CHANNEL local_size: 3 alpha: 2 k: 3",
             {normal({2, 3, 4, 5})});
     }});

}  // namespace
}  // namespace lungo
