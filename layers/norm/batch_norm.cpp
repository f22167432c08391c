// Caffe's BatchNorm, and the forks' layers that differ from it only in which blobs they keep.
#include <algorithm>

#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "device/normalization.hpp"
#include "graph/normalizer.hpp"
#include "layer/bf16_layer.hpp"
#include "layer/fusion.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class NormalizingLayer : public Layer,
                         public Head,
                         public Normalizer,
                         public AllAlike<NormalizingLayer> {
 public:
  Tail empty_tail() const override {
    return {.normalized = true, .scales = has(Role::kGamma), .shifts = has(Role::kBeta)};
  }

  std::unique_ptr<Layer> followed_by(const Tail& tail) const override {
    auto fused = std::make_unique<NormalizingLayer>(*this);
    fused->tail_ = tail;
    if (tail.scales && !has(Role::kGamma)) fused->keep({Role::kGamma});
    if (tail.shifts && !has(Role::kBeta)) fused->keep({Role::kBeta});
    return fused;
  }

  void declare(Declaration& d) const override {
    d.require_rank(1);
    d.require_equal_inputs();  // The second is a fused addend.
    const Index channels = ChannelView::of(d.inputs[0], Layout::kPlanar).channels;
    for (const Blob& blob : blobs_) {
      d.weights.push_back({blob.role == Role::kWeight ? Shape{1} : blob_shape(channels),
                           blob.filler, blob.is_statistic});
    }
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = settings_.frozen;
  }

  void reserve(Reservation& r) const override {
    const ChannelView view = ChannelView::of(r.inputs[0], r.layout);
    r.saved = {NormalizationFactors::floats_for(view.channels)};
    r.forward_scratch =
        r.backward_scratch = {normalization_scratch_floats(r.device, view, workers_)};
    r.backward_reads({0}, reads_output() ? std::vector{0} : std::vector<int>{});
    r.in_place = {.input = tail_.adds ? 1 : 0};
    r.gradient_in_place = {.input = tail_.adds && r.wants_input_gradient[1] ? 1 : 0};
  }

  void forward(const Context& c) const override {
    Normalization norm = normalization(c);
    if (reads_sums_) {
      norm.measured =
          ChannelSums::in(c.saved.back().data, backend(c.device).threads(), norm.view.channels);
    }
    normalize(c.device, norm, c.inputs[0].data, addend(c), c.outputs[0].data,
              {c.saved[0].data, norm.view.channels}, c.scratch[0]);
  }

  void repeat(const Context& c) const override {
    const ChannelView view = ChannelView::of(c.inputs[0].shape, c.layout);
    const NormalizationFactors factors(c.saved[0].data, view.channels);
    apply_affine(c.device, view, c.inputs[0].data,
                 {factors.scale, factors.shift, addend(c), tail_.slope, precision()},
                 c.outputs[0].data);
  }

  void synchronize(int workers) override { workers_ = workers; }

  std::unique_ptr<Layer> reading_sums() const override {
    if (settings_.frozen) return nullptr;
    auto copy = std::make_unique<NormalizingLayer>(*this);
    copy->reads_sums_ = true;
    return copy;
  }

  void backward(const Context& c) const override {
    const Normalization norm = normalization(c);
    normalize_backward(c.device, norm, c.inputs[0].data,
                       reads_output() ? c.outputs[0].data : nullptr, c.output_gradients[0].data,
                       {c.saved[0].data, norm.view.channels},
                       {.x = c.input_gradients[0].data,
                        .addend = tail_.adds ? c.input_gradients[1].data : nullptr,
                        .gamma = find(Role::kGamma, c.weight_gradients),
                        .beta = find(Role::kBeta, c.weight_gradients)},
                       c.scratch[0]);
  }

  void to_onnx(const Translation& t) const {
    if (!settings_.frozen || t.bottom_shape().rank() < 2)
      t.refuse("it needs channels, and stored statistics in place of each batch's");
    t.give_scale_and_shift();
  }

 protected:
  enum class Role { kMean, kVariance, kWeight, kGamma, kBeta };
  struct Blob {
    Role role;
    Filler filler{0};
    bool is_statistic = false;
  };
  struct Settings {
    bool frozen = false;
    float decay = 0;
    float epsilon = 0;
    bool blobs_have_four_axes = false;
  };

  static Filler filler_or(const Params& params, const char* field, float value) {
    return params.has(field) ? Filler(params.child(field)) : Filler(value);
  }

  void set(const Settings& settings) { settings_ = settings; }
  const Settings& settings() const { return settings_; }
  /// Call it in the order of the blobs.
  void keep(const Blob& blob) { blobs_.push_back(blob); }
  bool has(Role role) const { return place_of(role) < blobs_.size(); }

 private:
  std::size_t place_of(Role role) const {
    const auto plays_it = [&](const Blob& blob) { return blob.role == role; };
    return std::find_if(blobs_.begin(), blobs_.end(), plays_it) - blobs_.begin();
  }
  float* find(Role role, std::span<const Tensor> tensors) const {
    return has(role) ? tensors[place_of(role)].data : nullptr;
  }
  Shape blob_shape(Index channels) const {
    return settings_.blobs_have_four_axes ? Shape{1, channels, 1, 1} : Shape{channels};
  }
  const float* addend(const Context& c) const { return tail_.adds ? c.inputs[1].data : nullptr; }
  bool reads_output() const { return tail_.adds && tail_.rectifies(); }

  Normalization normalization(const Context& c) const {
    return {.view = ChannelView::of(c.inputs[0].shape, c.layout),
            .epsilon = settings_.epsilon,
            .slope = tail_.slope,
            .frozen = settings_.frozen,
            .decay = settings_.decay,
            .workers = workers_,
            .mean_sum = find(Role::kMean, c.weights),
            .variance_sum = find(Role::kVariance, c.weights),
            .weight = find(Role::kWeight, c.weights),
            .gamma = find(Role::kGamma, c.weights),
            .beta = find(Role::kBeta, c.weights),
            .precision = precision()};
  }

  Settings settings_;
  std::vector<Blob> blobs_;
  Tail tail_;
  int workers_ = 1;
  bool reads_sums_ = false;
};

class BatchNorm : public NormalizingLayer, public Follower {
 public:
  explicit BatchNorm(const LayerSpec& spec) {
    const Params params = spec.params.child("batch_norm_param");
    set({.frozen = params.has("use_global_stats") ? params.get<bool>("use_global_stats")
                                                  : spec.phase == Phase::kTest,
         .decay = params.get<float>("moving_average_fraction"),
         .epsilon = params.get<float>("eps")});
    for (const Role role : {Role::kMean, Role::kVariance, Role::kWeight}) {
      keep({.role = role, .is_statistic = true});
    }
    if (params.get<bool>("scale_bias") || params.has("scale_filler") || params.has("bias_filler")) {
      keep({Role::kGamma, filler_or(params, "scale_filler", 1)});
      keep({Role::kBeta, filler_or(params, "bias_filler", 0)});
    }
  }

  bool join(Tail& tail) const override {
    if (!settings().frozen || tail.normalized || tail.adds) return false;
    tail.frozen_epsilon = settings().epsilon;
    tail.normalized = true;
    tail.scales = tail.shifts = has(Role::kGamma);
    return true;
  }
};

class Bn : public NormalizingLayer {
 public:
  explicit Bn(const LayerSpec& spec) {
    const Params params = spec.params.child("bn_param");
    const auto has_any = [&](std::initializer_list<const char*> fields) {
      return std::any_of(fields.begin(), fields.end(),
                         [&](const char* field) { return params.has(field); });
    };
    if (!has_any({"bn_mode", "scale_filler", "shift_filler"})) {
      as_in_pspnet(params, spec.phase);
    } else if (!has_any({"slope_filler", "bias_filler", "momentum", "frozen"})) {
      as_in_segnet(params);
    } else {
      throw Error(params.where(), "it mixes the fields of SegNet's BN with those of PSPNet's",
                  "use `bn_mode`, `scale_filler` and `shift_filler` for two blobs, or "
                  "`slope_filler`, `bias_filler`, `momentum` and `frozen` for four");
    }
  }

 private:
  // `frozen` also stops the solver from changing the slope and the bias.
  void as_in_pspnet(const Params& params, Phase phase) {
    const bool frozen = params.get<bool>("frozen");
    set({frozen || phase == Phase::kTest, params.get<float>("momentum"), params.get<float>("eps"),
         true});
    keep({Role::kGamma, filler_or(params, "slope_filler", 1), frozen});
    keep({Role::kBeta, filler_or(params, "bias_filler", 0), frozen});
    keep({Role::kMean, Filler(0), true});
    keep({Role::kVariance, Filler(frozen ? 1 : 0), true});
  }

  // It keeps no statistics: for INFERENCE, SegNet's script folds them into the two blobs.
  void as_in_segnet(const Params& params) {
    const bool folded = params.get<std::string>("bn_mode") == "INFERENCE";
    const float epsilon = params.has("eps") ? params.get<float>("eps") : 1e-9F;
    set({.frozen = folded, .epsilon = folded ? 0 : epsilon, .blobs_have_four_axes = true});
    keep({Role::kGamma, filler_or(params, "scale_filler", 1)});
    keep({Role::kBeta, filler_or(params, "shift_filler", 0)});
  }
};

const RegisterLayer<BatchNorm> kBatchNorm(
    {.name = "BatchNorm",
     .summary = "Gives each channel mean 0 and variance 1, for a Scale layer or its own "
                "`scale_bias` to adjust.",
     .options = {"batch_norm_param"},
     .schema = R"(
  optional bool use_global_stats = 1;  // Uses the stored statistics. By default, only in TEST.
  optional float moving_average_fraction = 2 [default = 0.999];  // Their decay in each pass.
  optional float eps = 3 [default = 1e-05];  // Added to the variance.
  optional bool scale_bias = 7001 [default = false];  // NVCaffe's: learns a scale and a bias.
  optional FillerParameter scale_filler = 7002;  // The first scale. It implies `scale_bias`.
  optional FillerParameter bias_filler = 7003;  // The first bias. It implies `scale_bias`.
  optional Engine engine = 7004 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("train", "", {normal({3, 5, 3, 3})});
       c.add("options", "moving_average_fraction: 0.7 eps: 0.1", {normal({2, 16, 3, 2})});
       c.add("wide", "", {normal({3, 521, 2, 2})});
       c.add("rows", "", {normal({9, 7})});
       c.add("one_axis", "", {normal({11})});
       c.add("five_axes", "", {normal({2, 3, 2, 3, 2})});
       c.add("test", "", {normal({2, 5, 3, 3})}, 1, Phase::kTest);
       c.add("frozen", "use_global_stats: true eps: 0.1", {normal({2, 16, 1, 3})});
       c.add("batch_in_test", "use_global_stats: false", {normal({3, 3, 2, 3})}, 1, Phase::kTest);
       c.add("scale_bias", "scale_bias: true", {normal({3, 5, 3, 3})});
       c.add("scale_filler", "scale_filler { value: 2 } engine: CUDNN", {normal({2, 5, 3, 3})}, 1,
             Phase::kTest);
     }});

const RegisterLayer<Bn> kBn(
    {.name = "BN",
     .summary = "Batch normalisation with a scale and a bias: PSPNet's four blobs or, given "
                "`bn_mode`, `scale_filler` or `shift_filler`, SegNet's two.",
     .options = {"bn_param"},
     .schema = R"(
  enum BNMode { LEARN = 0; INFERENCE = 1; }
  optional FillerParameter slope_filler = 1;  // PSPNet's first scale. By default 1.
  optional FillerParameter bias_filler = 2;  // PSPNet's first bias. By default 0.
  optional float momentum = 3 [default = 0.9];  // PSPNet's decay of the running statistics.
  optional float eps = 4 [default = 1e-05];  // Added to the variance. SegNet's is 1e-9.
  optional bool frozen = 5 [default = false];  // PSPNet's: keeps all four blobs as they are.
  optional Engine engine = 6 [default = DEFAULT];  // Ignored.
  optional FillerParameter scale_filler = 7001;  // SegNet's first scale. By default 1.
  optional FillerParameter shift_filler = 7002;  // SegNet's first bias. By default 0.
  // SegNet's: LEARN normalises by each batch, and INFERENCE only scales and shifts.
  optional BNMode bn_mode = 7003 [default = LEARN];)",
     .cases = [](Cases& c) {
       c.add("pspnet", "momentum: 0.8 eps: 0.1", {normal({3, 5, 3, 3})});
       c.add("pspnet_test", "", {normal({2, 5, 3, 3})}, 1, Phase::kTest);
       c.add("pspnet_frozen", "frozen: true", {normal({2, 5, 3, 3})});
       c.add("segnet", "scale_filler { value: 1 }", {normal({3, 5, 3, 3})}, 1, Phase::kTest);
       c.add("segnet_inference", "bn_mode: INFERENCE", {normal({2, 5, 3, 3})});
     }});

}  // namespace
}  // namespace lungo
