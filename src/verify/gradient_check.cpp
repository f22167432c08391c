#include "verify/gradient_check.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "device/gpu.hpp"

namespace lungo::verify {
namespace {

// Both ends, where loops go wrong, the largest value, which sets the scale, and then any.
std::set<Index> probes_for(const std::vector<float>& gradient, Index most, Random random) {
  if (gradient.empty()) return {};
  const auto largest = std::max_element(gradient.begin(), gradient.end(),
                                        [](float a, float b) { return std::abs(a) < std::abs(b); });
  std::set<Index> probes = {0, std::ssize(gradient) - 1, largest - gradient.begin()};
  for (const Index index : shuffled(std::ssize(gradient), random)) {
    if (std::ssize(probes) >= most) break;
    probes.insert(index);
  }
  return probes;
}

// Outputs are subtracted one by one, so those that do not move add no rounding error.
float central_difference(Trial& trial, const std::string& name, Index index, float step) {
  const std::vector<float>& original = trial.given().at(name).values;
  const auto outputs_at = [&](float value) {
    std::vector<float> moved = original;
    moved[index] = value;
    trial.set(name, moved);
    return trial.forward();
  };
  const float high = original[index] + step;
  const float low = original[index] - step;
  const Arrays above = outputs_at(high);
  const Arrays below = outputs_at(low);
  trial.set(name, original);

  double change = 0;
  for (const auto& [output, up] : above) {
    const std::vector<float>& down = below.at(output).values;
    const std::vector<float>& gradient = trial.given().at(gradient_name(output)).values;
    for (std::size_t i = 0; i < down.size(); ++i) {
      change += gradient[i] * (static_cast<double>(up.values.at(i)) - down[i]);
    }
  }
  return static_cast<float>(change / (high - low));
}

}  // namespace

Difference check_gradients(const LayerCase& layer, Backend& device, const GradientCheck& check) {
  Trial trial(specimen_of(layer, check.optimize), device, check.optimize, check.seed);
  const Arrays results = trial.run();

  Difference worst;
  for (const auto& entry : trial.given()) {
    const std::string name = gradient_name(entry.first);
    if (!results.contains(name)) continue;

    // Values that are not probed stand in for themselves, so that a report has the right index.
    const Array& computed = results.at(name);
    Array estimated = computed;
    for (const Index i : probes_for(computed.values, check.most_probes, Random(check.seed))) {
      estimated.values[i] = central_difference(trial, entry.first, i, layer.step);
      ++worst.compared;
    }
    const Difference found = compare({{name, estimated}}, {{name, computed}});
    if (found.error > worst.error) worst = {found.error, found.where, worst.compared};
  }
  if (worst.compared == 0 && layer_registry().at(layer.type()).type.has_gradient)
    return {INFINITY, "no input or weight has a gradient, though the type `has_gradient`"};
  return worst;
}

Difference check_gradients(const LayerCase& layer, std::optional<int> gpu) {
  const DeviceOptions plain{.optimize = false, .tf32 = false};
  return check_gradients(layer, *(gpu ? open_gpu(*gpu, plain) : open_cpu(plain)));
}

}  // namespace lungo::verify
