// A kernel that layers share has a form for each activation, each type and each width of access.
#include <fmt/core.h>

#include "device/normalization.hpp"
#include "device/pixels.hpp"
#include "device/pooling.hpp"
#include "verify/seeded_values.hpp"
#include "verify/self_test.hpp"

namespace lungo::verify {
namespace {

// Far enough out for every activation to have passed its last bend.
constexpr float kReach = 8;

struct Form {
  SeededValues tensor(Backend& device, std::uint64_t seed, float factor = 1) const {
    return {device, view.positions() * view.channels, type, seed, factor};
  }
  SeededValues per_channel(Backend& device, std::uint64_t seed) const {
    return {device, view.channels, DataType::kFloat32, seed};
  }

  DataType type;
  ChannelView view;
  Activation activation;
};

Arrays run_epilogues(Backend& device, const Form& form) {
  const SeededValues x = form.tensor(device, 1, kReach);
  const SeededValues other = form.tensor(device, 2);
  const SeededValues y = form.tensor(device, 3);
  const SeededValues scale = form.per_channel(device, 4);
  const SeededValues shift = form.per_channel(device, 5);
  Arrays results;
  for (const bool scales : {false, true}) {
    for (const bool adds : {false, true}) {
      apply_epilogue(device, form.view, x.values(),
                     {scales ? scale.floats() : nullptr, scales ? shift.floats() : nullptr,
                      adds ? other.values() : MutableValues(), form.activation},
                     y.values());
      results[fmt::format("the result{}{}", scales ? ", scaled" : "", adds ? ", added to" : "")] =
          y.read();
    }
  }
  activation_gradient(device, form.view, form.activation, x.values(), other.values(), y.values());
  results["the gradient"] = y.read();
  if (needs_input(form.activation)) return results;

  const SeededValues addend_gradient = form.tensor(device, 6);
  const Memory scratch = device.allocate(sum_scratch_floats(device, form.view), "a check");
  for (const float* factors : {scale.floats(), static_cast<float*>(nullptr)}) {
    epilogue_backward(device, form.view, form.activation, factors, x.values(), other.values(),
                      {y.values(), addend_gradient.values(), shift.floats()}, {scratch.get()});
    results[factors != nullptr ? "the scaled dx" : "dx"] = y.read();
  }
  add_channel_sums(device, form.view, x.values(), 1, shift.floats(), {scratch.get()});
  results["the addend's gradient"] = addend_gradient.read();
  results["the bias's gradient"] = shift.read();
  return results;
}

Arrays run_normalization(Backend& device, const Form& form, bool adds, int workers = 1) {
  const SeededValues x = form.tensor(device, 1);
  const SeededValues other = form.tensor(device, 2, kReach);
  const SeededValues dy = form.tensor(device, 3);
  const SeededValues dx = form.tensor(device, 4);
  const SeededValues gamma = form.per_channel(device, 5);
  const SeededValues beta = form.per_channel(device, 6);
  const Index channels = form.view.channels;
  const Memory saved = device.allocate(NormalizationFactors::floats_for(channels), "a check");
  const Memory scratch =
      device.allocate(normalization_scratch_floats(device, form.view, workers), "a check");

  const Normalization norm{.view = form.view,
                           .activation = form.activation,
                           .frozen = false,
                           .workers = workers,
                           .gamma = gamma.floats(),
                           .beta = beta.floats()};
  const NormalizationFactors factors(saved.get(), channels);
  find_factors(device, norm, x.values(), factors, {scratch.get()});
  normalize_backward(device, norm, x.values(), adds ? other.values() : MutableValues(), dy.values(),
                     factors, {dx.values(), {}, gamma.floats(), beta.floats()}, {scratch.get()});
  return {{"dx", dx.read()}, {"gamma's gradient", gamma.read()}, {"beta's gradient", beta.read()}};
}

// From rows that have a gap after each.
Arrays run_copies(Backend& device, const Form& form) {
  const Index channels = form.view.channels;
  const SeededValues wide(device, 2 * form.view.outer * channels, form.type, 1);
  const SeededValues by_epilogue(device, form.view.outer * channels, form.type, 2);
  const SeededValues by_rows(device, form.view.outer * channels, form.type, 3);
  const ConstValues halves(wide.floats(), form.type, channels);
  apply_epilogue(device, {form.view.outer, channels, 1}, halves, {}, by_epilogue.values());
  copy_rows(device, {form.view.outer, channels}, halves, by_rows.values());
  return {{"the epilogue's copy", by_epilogue.read()}, {"the rows", by_rows.read()}};
}

Arrays run_pooling(Backend& device, const Form& form) {
  const Index channels = form.view.channels;
  const Pooling::Windows axis{.input = 5, .output = 2, .kernel = 3, .stride = 2};
  const Pooling pooling{2, channels, axis, axis,
                        form.view.inner > 1 ? Layout::kPlanar : Layout::kChannelsLast};
  const SeededValues x(device, 2 * channels * 5 * 5, form.type, 1);
  const SeededValues y(device, 2 * channels * 2 * 2, form.type, 2);
  const Memory memory = device.allocate(2 * channels * 2 * 2, "a check");
  auto* choices = reinterpret_cast<Choice*>(memory.get());
  pool_max(device, pooling, x.values(), y.values(), choices);
  pool_choice_backward(device, pooling, y.values(), choices, x.values());
  Arrays results = {{"the maxima", y.read()}, {"their gradient", x.read()}};
  pool_average(device, pooling, x.values(), y.values());
  pool_average_backward(device, pooling, y.values(), x.values());
  results.insert({{"the averages", y.read()}, {"the averages' gradient", x.read()}});
  return results;
}

Arrays run_pixels(Backend& device) {
  const Shape shape{2, 3, 5, 7};
  const SeededValues bytes(device, shape.count(), DataType::kFloat32, 1);
  const SeededValues y(device, shape.count(), DataType::kFloat32, 2);
  const Memory extents = device.allocate(6, "a check");
  device.write(std::array<float, 6>{5, 7, 1, 3, 6, 1}, extents.get());
  normalize_pixels(device, {{1, 2, 3}, {4, 5, 6}, true, true}, bytes.floats(), extents.get(),
                   {y.floats(), shape});
  return {{"the pixels", y.read()}};
}

}  // namespace

std::vector<std::pair<std::string, Specimen>> layer_forms() {
  // A convolution at each end keeps what lies between them in bf16, where there is any.
  const auto between = [](const char* type, const char* options) {
    return Specimen{
        {normal({1, 8, 4, 4})},
        identity_convolution("x0", "a", 8) +
            fmt::format("layer {{ name: 'layer' type: '{}' bottom: 'a' top: 'b' {} }}\n", type,
                        options) +
            identity_convolution("b", "y0", 8)};
  };
  return {{"more taps than channels",
           between("Convolution", "convolution_param { num_output: 8 kernel_size: 3 }")},
          {"doubling", between("Upsample", "upsample_param { scale: 2 }")},
          {"trebling", between("Upsample", "upsample_param { scale: 3 }")}};
}

std::vector<LayerCase> cases_in_packets() {
  std::vector<LayerCase> cases = {
      {"Clip/in packets", "clip_param { min: -1 max: 2 }", {separated({2, 8})}},
      {"Pooling/in packets",
       "pooling_param { pool: STOCHASTIC kernel_size: 2 }",
       {positive({1, 8, 3, 3})},
       1,
       Phase::kTest},
      {"Log/in packets", "", {positive({2, 8})}}};
  for (const std::string type : {"AbsVal", "BNLL", "ELU", "Exp", "TanH", "Threshold"})
    cases.push_back({type + "/in packets", "", {separated({2, 8})}});
  return cases;
}

std::vector<SelfCheck> kernel_form_checks(const std::string& subject, DataType type) {
  std::vector<SelfCheck> checks;
  // In packets, in two tiles and several parts; value by value; and in planes.
  for (const ChannelView& view :
       {ChannelView{150, 136, 1}, ChannelView{67, 5, 1}, ChannelView{2, 3, 35}}) {
    const auto add = [&](const std::string& kernel, std::function<Arrays(Backend&)> run) {
      checks.push_back({fmt::format("{}/{}, over {}x{}x{}", subject, kernel, view.outer,
                                    view.channels, view.inner),
                        std::move(run)});
    };
    const Form plain{type, view};
    add("copies", [plain](Backend& device) { return run_copies(device, plain); });
    add("pooling", [plain](Backend& device) { return run_pooling(device, plain); });
    // The other worker has no samples.
    add("BatchNorm of two workers",
        [plain](Backend& device) { return run_normalization(device, plain, false, 2); });
    for (const Activation& activation : activations::each()) {
      const Form form{type, view, activation};
      const std::string with = fmt::format(" with activation {}", activation.index());
      add("epilogues" + with, [form](Backend& device) { return run_epilogues(device, form); });
      add("BatchNorm" + with,
          [form](Backend& device) { return run_normalization(device, form, false); });
      add("residual BatchNorm" + with,
          [form](Backend& device) { return run_normalization(device, form, true); });
    }
  }
  if (type == DataType::kFloat32) checks.push_back({subject + "/pixels", run_pixels});
  return checks;
}

}  // namespace lungo::verify
