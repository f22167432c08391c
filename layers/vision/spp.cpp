#include <fmt/core.h>

#include "device/elementwise.hpp"
#include "layers/common/sections.hpp"
#include "layers/vision/pooling_method.hpp"

namespace lungo {
namespace {

// Level l pools each plane into 2^l by 2^l bins. Each level has a piece of scratch and a saved one.
class Spp : public Layer {
 public:
  explicit Spp(const LayerSpec& spec)
      : params_(spec.params.child("spp_param")),
        method_(params_, spec.phase),
        levels_(params_.get<int>("pyramid_height")) {
    if (levels_ < 1 || levels_ > kMostLevels) {
      throw Error(params_.where("pyramid_height"),
                  fmt::format("it needs a `pyramid_height` from 1 to {}", kMostLevels),
                  "3 gives 1, 4 and 16 bins");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    PoolingMethod::require_poolable(input);
    Index features = 0;
    for (int level = 0; level < levels_; ++level) features += level_shape(input, level)[1];
    d.output(levels_ == 1 ? Shape{input[0], features, 1, 1} : Shape{input[0], features});
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    for (int level = 0; level < levels_; ++level) {
      r.forward_scratch.push_back(level_shape(r.inputs[0], level).count());
      r.saved.push_back(method_.saved_floats(r.forward_scratch.back()));
    }
    r.backward_scratch = r.forward_scratch;
    r.backward_scratch.push_back(r.inputs[0].count());
    r.backward_reads(method_.inputs_of_backward());
  }

  void forward(const Context& c) const override {
    const Tensor& x = c.inputs[0];
    for (int level = 0; level < levels_; ++level) {
      const Index earlier = c.first_sample * level_shape(x.shape, level)[1];
      method_.forward(c.device, pooling_for(x.shape, level), x.data,
                      c.random.fork(level).from(earlier), c.scratch[level].data, c.saved[level]);
    }
    copy_sections(c.device, 1, levels_in_scratch(c), c.outputs[0], true);
  }

  void backward(const Context& c) const override {
    const Tensor& x = c.inputs[0];
    float* dx = c.input_gradients[0].data;
    float* share = c.scratch[levels_].data;
    copy_sections(c.device, 1, levels_in_scratch(c), c.output_gradients[0], false);
    for (int level = 0; level < levels_; ++level) {
      method_.backward(c.device, pooling_for(x.shape, level), x.data, c.scratch[level].data,
                       c.saved[level], level == 0 ? dx : share);
      if (level > 0) combine(c.device, x.count(), 1, dx, 1, share, dx);
    }
  }

 private:
  static constexpr int kMostLevels = 16;

  Pooling::Windows windows(Index length, int level) const {
    const Index bins = Index{1} << level;
    const Index kernel = divide_up(length, bins);
    const Index pad = (kernel * bins - length + 1) / 2;
    if (pad >= kernel) {
      throw Error(params_.where("pyramid_height"),
                  fmt::format("{} pixels in {} bins would leave a bin empty", length, bins),
                  "lower `pyramid_height`, or use a larger input");
    }
    return {length, bins, kernel, kernel, pad};
  }

  Pooling pooling_for(const Shape& input, int level) const {
    return {input[0], input[1], windows(input[2], level), windows(input[3], level)};
  }

  Shape level_shape(const Shape& input, int level) const {
    const Pooling pooling = pooling_for(input, level);
    return {input[0], Shape{input[1], pooling.rows.output, pooling.columns.output}.count()};
  }

  std::vector<Tensor> levels_in_scratch(const Context& c) const {
    std::vector<Tensor> levels(levels_);
    for (int level = 0; level < levels_; ++level) {
      levels[level] = {c.scratch[level].data, level_shape(c.inputs[0].shape, level)};
    }
    return levels;
  }

  Params params_;
  PoolingMethod method_;
  int levels_;
};

const RegisterLayer<Spp> kSpp(
    {.name = "SPP",
     .summary = "Pools images of any size into 1, 4, 16 and more bins, and joins the results.",
     .options = {"spp_param"},
     .schema = R"(
  enum PoolMethod { MAX = 0; AVE = 1; STOCHASTIC = 2; }
  optional uint32 pyramid_height = 1;  // How many levels. Each has four times the bins.
  optional PoolMethod pool = 2 [default = MAX];  // What to take from each bin.
  optional Engine engine = 6 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("max", "pyramid_height: 3", {separated({2, 2, 9, 7})});
       c.add("average", "pyramid_height: 2 pool: AVE engine: CAFFE", {normal({2, 3, 5, 6})});
       c.add("one_level", "pyramid_height: 1", {separated({2, 3, 3, 4})});
       c.add("stochastic_test", "pyramid_height: 2 pool: STOCHASTIC", {positive({2, 3, 4, 5})}, 1,
             Phase::kTest);
     }});

}  // namespace
}  // namespace lungo
