// Caffe's BatchNorm, and the forks' layers that differ from it only in which blobs they keep.
#include <algorithm>

#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "device/normalization.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class NormalizingLayer : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.require_rank(1);
    const Index channels = ChannelView::of(d.inputs[0], Layout::kPlanar).channels;
    for (const Blob& blob : blobs_) {
      d.weights.push_back({blob.role == Role::kWeight ? Shape{1} : blob_shape(channels),
                           blob.filler, blob.is_statistic});
    }
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = settings_.frozen;
    d.types = Declaration::Types::kAlike;
    d.normalizes = d.takes_gaps = true;
    d.scales_channels = settings_.frozen && d.inputs[0].rank() >= 2;
    d.reads_sums = !settings_.frozen;
    d.takes_epilogue_from = has(Role::kGamma) ? Epilogue::Stage::kAdd : Epilogue::Stage::kScale;
    if (settings_.frozen && has(Role::kWeight))
      d.as_epilogue = Epilogue{settings_.epsilon, has(Role::kGamma), has(Role::kBeta)};
  }

  void reserve(Reservation& r) const override {
    const ChannelView view = ChannelView::of(r.inputs[0], r.layout);
    r.saved = {NormalizationFactors::floats_for(view.channels)};
    r.forward_scratch =
        r.backward_scratch = {normalization_scratch_floats(r.device, view, r.tuning.workers)};
    const Epilogue& epilogue = r.tuning.epilogue;
    r.backward_reads({0});
    if (epilogue.adds && needs_input(epilogue.activation)) {
      r.backward_reads({0, 1});
    } else if (epilogue.adds && !is_identity(epilogue.activation)) {
      r.backward_reads({0}, {0});
    }
    if (stores_gated_gradient(epilogue.activation, epilogue.adds) &&
        std::ranges::count(r.wants_input_gradient, true) == 0)
      r.backward_scratch.push_back(floats_for(r.inputs[0].count(), r.tuning.type));
    r.in_place = {.input = epilogue.adds ? 1 : 0};
    r.gradient_in_place = {.input = epilogue.adds && r.wants_input_gradient[1] ? 1 : 0};
  }

  void forward(const Context& c) const override {
    Normalization norm = normalization(c);
    const NormalizationFactors factors(c.saved[0].data, norm.view.channels);
    const ConstValues addend = c.tuning.epilogue.adds ? c.inputs[1] : Tensor();
    if (!c.repeats) {
      if (c.tuning.reads_sums)
        norm.measured =
            ChannelSums::in(c.saved.back().data, backend(c.device).threads(), norm.view.channels);
      find_factors(c.device, norm, c.inputs[0], factors, c.scratch[0]);
    }
    apply_epilogue(c.device, norm.view, c.inputs[0],
                   {factors.scale, factors.shift, addend, norm.activation}, c.outputs[0]);
  }

  void backward(const Context& c) const override {
    const Normalization norm = normalization(c);
    NormalizationGradients gradients{.x = c.input_gradients[0],
                                     .gamma = find(Role::kGamma, c, c.weight_gradients),
                                     .beta = find(Role::kBeta, c, c.weight_gradients)};
    ConstValues other;
    if (c.tuning.epilogue.adds) {
      gradients.addend = c.input_gradients[1];
      other = needs_input(norm.activation) ? c.inputs[1] : c.outputs[0];
    }
    if (c.scratch.size() > 1) gradients.addend = {c.scratch[1].data, c.tuning.type};
    normalize_backward(c.device, norm, c.inputs[0], other, c.output_gradients[0],
                       {c.saved[0].data, norm.view.channels}, gradients, c.scratch[0]);
  }

  void to_onnx(const Translation& t) const {
    if (!t.declared().scales_channels)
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
  /// Call it in the order of the blobs.
  void keep(const Blob& blob) { blobs_.push_back(blob); }
  bool has(Role role) const { return place_of(role) < blobs_.size(); }

 private:
  std::size_t place_of(Role role) const {
    const auto plays_it = [&](const Blob& blob) { return blob.role == role; };
    return std::find_if(blobs_.begin(), blobs_.end(), plays_it) - blobs_.begin();
  }
  // The scale and the shift of an epilogue follow the layer's own blobs.
  float* find(Role role, const Context& c, std::span<const Tensor> tensors) const {
    if (has(role)) return tensors[place_of(role)].data;
    if (role == Role::kGamma && c.tuning.epilogue.scales) return tensors[blobs_.size()].data;
    return role == Role::kBeta && c.tuning.epilogue.shifts ? tensors.back().data : nullptr;
  }

  Shape blob_shape(Index channels) const {
    return settings_.blobs_have_four_axes ? Shape{1, channels, 1, 1} : Shape{channels};
  }
  Normalization normalization(const Context& c) const {
    return {.view = ChannelView::of(c.inputs[0].shape, c.layout),
            .epsilon = settings_.epsilon,
            .activation = c.tuning.epilogue.activation,
            .frozen = settings_.frozen,
            .decay = settings_.decay,
            .workers = c.tuning.workers,
            .mean_sum = find(Role::kMean, c, c.weights),
            .variance_sum = find(Role::kVariance, c, c.weights),
            .weight = find(Role::kWeight, c, c.weights),
            .gamma = find(Role::kGamma, c, c.weights),
            .beta = find(Role::kBeta, c, c.weights)};
  }

  Settings settings_;
  std::vector<Blob> blobs_;
};

class BatchNorm : public NormalizingLayer {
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
