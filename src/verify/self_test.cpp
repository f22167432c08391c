#include "verify/self_test.hpp"

#include <fmt/core.h>

#include <cmath>

#include <utility>

#include "base/log.hpp"
#include "layer/registry.hpp"
#include "solvers/update_rule.hpp"
#include "verify/gradient_check.hpp"
#include "verify/short_training.hpp"

namespace lungo::verify {
namespace {

constexpr std::uint64_t kSeed = 2;

std::string in_place(const char* type, const char* options = "") {
  return fmt::format("layer {{ name: '{0}' type: '{0}' bottom: 'y' top: 'y' {1} }}\n", type,
                     options);
}

// On x0, with x1 as the addend.
std::vector<std::pair<std::string, Specimen>> fused_chains() {
  const auto convolution = [](Index outputs) {
    return fmt::format(
        "layer {{ name: 'conv' type: 'Convolution' bottom: 'x0' top: 'y'\n"
        "  convolution_param {{ num_output: {} kernel_size: 3 pad: 1 }} }}\n",
        outputs);
  };
  const std::string norm = in_place("BatchNorm");
  const std::string scale = in_place("Scale", "scale_param { bias_term: true }");
  const std::string frozen_scale = in_place(
      "Scale", "scale_param { bias_term: true } param { lr_mult: 0 } param { lr_mult: 0 }");
  const std::string add = in_place("Eltwise", "bottom: 'x1'");
  const std::string relu = in_place("ReLU");
  const std::string leaky = in_place("ReLU", "relu_param { negative_slope: 0.1 }");
  const std::string halves = R"(
    layer { type: 'Slice' bottom: 'y' top: ['a', 'b'] slice_param { slice_point: 4 } }
    layer { type: 'Mish' bottom: 'b' top: 'c' }
    layer { type: 'Concat' bottom: ['a', 'b', 'c'] top: 'y2' }
    layer { name: 'last' type: 'Convolution' bottom: 'y2' top: 'z'
            convolution_param { num_output: 3 kernel_size: 1 } })";

  const std::vector<Draw> one = {normal({3, 5, 6, 7})};
  const std::vector<Draw> two = {one[0], normal({3, 9, 6, 7})};
  // The convolution's bias is left out before batch statistics, which cancel its gradient.
  std::string unbiased = convolution(9);
  unbiased.insert(unbiased.find("pad: 1"), "bias_term: false ");
  return {
      {"bias_relu", {one, convolution(9) + relu}},
      {"leaky", {one, convolution(9) + leaky}},
      {"add_relu", {two, convolution(9) + add + relu}},
      {"batch_statistics", {one, unbiased + norm + scale + leaky}},
      {"residual", {two, unbiased + norm + scale + add + relu}},
      {"residual_silu", {two, unbiased + norm + scale + add + in_place("SiLU")}},
      {"split_and_join", {one, unbiased + norm + in_place("GELU") + halves}},
      {"folded", {one, convolution(9) + norm + frozen_scale + relu, Phase::kTest}},
      {"folded_residual", {two, convolution(9) + norm + frozen_scale + add + relu, Phase::kTest}}};
}

// What small cases never reach: a GPU thread's second item, sums in several stages, and the shape
// for which cuDNN asks for an odd workspace.
std::vector<LayerCase> large_cases() {
  return {{"ReLU/many_items", "", {normal({1100003})}},
          {"BatchNorm/many_parts", "", {normal({8, 3, 75, 75})}},
          {"Convolution/odd_workspace",
           "convolution_param { num_output: 64 kernel_size: 3 pad: 1 }",
           {normal({16, 64, 19, 19})}}};
}

SelfCheck check_of(const std::string& name, const LayerCase& layer) {
  return {name, [layer](Backend& device) {
            return run_case(layer, device, device.options().optimize, kSeed);
          }};
}

SelfCheck check_of(const std::string& name, const Specimen& specimen) {
  return {name, [specimen](Backend& device) {
            return Trial(specimen, device, device.options().optimize, kSeed).run();
          }};
}

// Each image that it reads is a part of a join, with a gradient from there, and an activation
// follows.
Specimen among_others(const LayerCase& layer) {
  Specimen specimen = specimen_of(layer, true);
  for (const std::string& x : std::exchange(specimen.keep, {})) {
    specimen.layers += fmt::format(R"(
      layer {{ name: '{0}/a' type: 'Convolution' bottom: '{0}' top: '{0}/a' {1} }}
      layer {{ type: 'Concat' bottom: ['{0}', '{0}/a'] top: '{0}/b' }}
      layer {{ name: '{0}/c' type: 'Convolution' bottom: '{0}/b' top: '{0}/c' {1} }})",
                                   x, "convolution_param { num_output: 3 kernel_size: 1 }");
  }
  if (layer.tops > 0) specimen.layers += "layer { type: 'Sigmoid' bottom: 'y0' top: 'z' }";
  return specimen;
}

}  // namespace

std::vector<SelfCheck> self_checks() {
  std::vector<SelfCheck> checks;
  for (const LayerCase& layer : layer_cases()) {
    checks.push_back(check_of(layer.name, layer));
    if (layer_registry().at(layer.type()).plugin.empty()) continue;
    checks.back().of_plugin = layer;
    checks.push_back(check_of(layer.name + ", among other layers", among_others(layer)));
  }
  for (const auto& [name, layer] : layer_registry()) {
    if (!layer.plugin.empty() && layer.type.cases == nullptr)
      log_warning(
          {.message = fmt::format("`{}` is not tested", name), .help = "register its `cases`"});
  }
  for (const LayerCase& layer : large_cases())
    checks.push_back(check_of("Large tensors/" + layer.name, layer));
  for (const auto& [name, chain] : fused_chains())
    checks.push_back(check_of("Fusion/" + name, chain));
  std::ranges::move(kernel_form_checks("Shared kernels", DataType::kFloat32),
                    std::back_inserter(checks));
  for (const auto& [name, net] : layer_forms())
    checks.push_back(check_of("Shared kernels/" + name, net));
  for (const LayerCase& layer : cases_in_packets())
    checks.push_back(check_of("Shared kernels/" + layer.name, layer));
  for (const auto& rule : update_rules()) {
    checks.push_back(
        {rule.first + " solver, from a Data layer",
         [type = rule.first](Backend& device) { return train_briefly(type, device); }});
  }
  checks.push_back(
      {"Micro-batches", [](Backend& device) { return train_briefly("SGD", device, 2); }});
  return checks;
}

// Without a ReLU, whose gate a rounding error could flip.
std::vector<SelfCheck> tf32_checks() {
  std::vector<LayerCase> layers = layer_cases();
  layers.push_back(large_cases().back());
  std::vector<SelfCheck> checks;
  for (const LayerCase& layer : layers) {
    const std::vector<std::string>& options = layer_registry().at(layer.type()).type.options;
    if (std::ranges::none_of(options, [](const std::string& field) {
          return field == "convolution_param" || field == "inner_product_param";
        }))
      continue;
    checks.push_back(check_of("Products in TF32/" + layer.name, layer));
  }
  return checks;
}

std::vector<SelfCheck> bf16_checks() {
  std::vector<SelfCheck> checks;
  for (const auto& [name, net] : bf16_cases())
    checks.push_back(check_of("Activations in bf16/" + name, net));
  std::ranges::move(kernel_form_checks("Activations in bf16", DataType::kBf16),
                    std::back_inserter(checks));
  for (const auto& [name, net] : layer_forms())
    checks.push_back(check_of("Activations in bf16/" + name, net));
  return checks;
}

double tolerance_for(const Backend& device) {
  // bf16 keeps 7 bits, and TF32 10. cuDNN's Winograd and FFT engines lose a few of float32's.
  if (device.multiplies_in_bf16()) return 6e-2;
  if (!device.is_gpu()) return 1e-4;
  return device.options().tf32 ? 3e-2 : 1e-3;
}

Difference run_check(const SelfCheck& check, Backend& oracle, Backend& device) {
  const Arrays expected = check.run(oracle);
  if (check.of_plugin) {
    Difference gradients = check_gradients(*check.of_plugin, oracle);
    gradients.where += ", by finite differences";
    if (gradients.error > kGradientTolerance) return gradients;
  }
  try {
    const Index fallbacks = device.fallbacks();
    const Difference difference = compare(expected, check.run(device));
    if (device.fallbacks() > fallbacks)
      return {INFINITY, "cuDNN declined it, and im2col ran instead"};
    return difference;
  } catch (const DeviceFault& fault) {
    throw fault.with_note(fmt::format("the check was `{}`", check.name));
  } catch (const Error& error) {
    return {INFINITY, error.diagnostics().front().message};
  }
}

}  // namespace lungo::verify
