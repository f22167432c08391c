// What `lungo selftest` runs: each layer, each fusion and each solver, on two devices.
#pragma once

#include <functional>

#include "verify/comparison.hpp"

namespace lungo::verify {

struct SelfCheck {
  std::string name;  ///< "Convolution/grouped"
  /// Optimised if the device is.
  std::function<Arrays(Backend&)> run;
  /// A plugin's case is held to finite differences too, since no test of Lungo's has done that.
  std::optional<LayerCase> of_plugin;

  std::string subject() const { return name.substr(0, name.find('/')); }
};

/// Those of one subject are neighbours.
std::vector<SelfCheck> self_checks();

/// For a GPU with TF32 on, which `self_checks` is not.
std::vector<SelfCheck> tf32_checks();

/// Nets between two convolutions, by name. Where one has a kink or a maximum, its values are too
/// far apart for rounding to change the side that they fall on.
std::vector<std::pair<std::string, Specimen>> bf16_cases();

/// For a device that multiplies in bf16.
std::vector<SelfCheck> bf16_checks();

/// Every form of the kernels that layers share.
std::vector<SelfCheck> kernel_form_checks(const std::string& subject, DataType type);
/// The forms that the layers' own cases leave out.
std::vector<std::pair<std::string, Specimen>> layer_forms();
std::vector<LayerCase> cases_in_packets();

/// Each runs one of the device's plans, on seeded values.
std::vector<SelfCheck> plan_checks(const std::string& subject,
                                   const std::vector<LibraryPlan>& plans);
/// One of each engine and its knobs.
std::vector<LibraryPlan> smallest_for_each_engine(std::vector<LibraryPlan> plans);

/// The largest relative error that rounding explains on this device.
double tolerance_for(const Backend& device);

/// An Error on `device` counts as an infinite difference, unless it leaves the device unusable.
/// So does a convolution that never reached the library under test.
Difference run_check(const SelfCheck& check, Backend& oracle, Backend& device);

}  // namespace lungo::verify
