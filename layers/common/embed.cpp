#include "device/elementwise.hpp"
#include "layers/common/rows.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class Embed : public Layer {
 public:
  explicit Embed(const LayerSpec& spec)
      : params_(spec.params.child("embed_param")),
        words_(params_.get<Index>("input_dim")),
        outputs_(params_.get<Index>("num_output")),
        has_bias_(params_.get<bool>("bias_term")) {
    if (words_ < 1 || outputs_ < 1) {
      throw Error(params_.where(words_ < 1 ? "input_dim" : "num_output"),
                  "it needs an `input_dim` and a `num_output` of 1 or more",
                  "set them to the size of the vocabulary and the length of each vector");
    }
  }

  void declare(Declaration& d) const override {
    d.weight({words_, outputs_}, Filler(params_.child("weight_filler")));
    if (has_bias_) d.weight({outputs_}, Filler(params_.child("bias_filler")));
    d.output(d.inputs[0].append({outputs_}));
    d.labels = {.input = 0, .classes = words_};
    d.inputs_without_gradient = {0};
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_scratch = {sum_scratch_floats(r.device, vectors_for(r.inputs[0]))};
    r.backward_reads({0});
  }

  void forward(const Context& c) const override {
    float* y = c.outputs[0].data;
    pick_rows(c.device, c.inputs[0], c.weights[0], y);
    if (has_bias_) {
      apply_epilogue(c.device, vectors_for(c.inputs[0].shape), y, {.shift = c.weights[1].data}, y);
    }
  }

  void backward(const Context& c) const override {
    const float* dy = c.output_gradients[0].data;
    if (c.weight_gradients[0]) add_to_rows(c.device, c.inputs[0], dy, c.weight_gradients[0]);
    if (has_bias_ && c.weight_gradients[1]) {
      add_channel_sums(c.device, vectors_for(c.inputs[0].shape), dy, 1, c.weight_gradients[1].data,
                       c.scratch[0]);
    }
  }

  static void to_onnx(const Translation& t) {
    const Wire rows = op("Gather", {t.weight(0), cast(t.bottom(), deploy::Type::kInt64)});
    t.give(t.weights() > 1 ? rows + t.weight(1) : rows);
  }

 private:
  ChannelView vectors_for(const Shape& input) const { return {input.count(), outputs_, 1}; }

  Params params_;
  Index words_;
  Index outputs_;
  bool has_bias_;
};

const RegisterLayer<Embed> kEmbed(
    {.name = "Embed",
     .summary = "Looks up a learnt vector for each number, which must be below `input_dim`.",
     .options = {"embed_param"},
     .schema = R"(
  optional uint32 num_output = 1;  // The length of each vector.
  optional uint32 input_dim = 2;  // How many vectors there are.
  optional bool bias_term = 3 [default = true];  // Learns one more, which is added to all.
  optional FillerParameter weight_filler = 4;  // The first vectors. By default 0.
  optional FillerParameter bias_filler = 5;  // The first bias. By default 0.)",
     .cases = [](Cases& c) {
       c.add("words", "input_dim: 5 num_output: 7", {labels({4, 3}, 5)});
       c.add("no_bias", "input_dim: 3 num_output: 521 bias_term: false", {labels({5}, 3)});
       c.add("four_axes", "input_dim: 9 num_output: 2", {labels({2, 3, 2, 2}, 9)});
     }});

}  // namespace
}  // namespace lungo
