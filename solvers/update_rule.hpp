// How a solver changes weights, given their gradients.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "device/alignment.hpp"
#include "lungo/device.hpp"
#include "lungo/params.hpp"

namespace lungo {

/// One update of every trained weight. All buffers are on the device, and laid out alike.
struct Update {
  /// Weights are aligned, so the values of a block belong to one weight.
  static constexpr Index kBlock = kAlignmentFloats;

  Index blocks = 0;
  float* weights = nullptr;
  float* gradients = nullptr;  ///< Left at zero.
  std::array<float*, 2> history{};
  const float* multipliers = nullptr;      ///< `lr_mult` and `decay_mult` for each block.
  const float* gradient_factor = nullptr;  ///< One value: for `iter_size` and clipping.
  /// If given, a value that is 1 when only the gradients are to be zeroed. It saves a GPU from
  /// waiting for the host to look.
  const float* skipped = nullptr;

  int iteration = 0;
  float learning_rate = 0;
  float l1_decay = 0;
  float l2_decay = 0;
};

class UpdateRule {
 public:
  virtual ~UpdateRule() = default;
  /// How many buffers of `history` it keeps. They start at zero.
  virtual int histories() const = 0;
  virtual void apply(Device& device, const Update& update) const = 0;
};

using MakeUpdateRule = std::unique_ptr<UpdateRule> (*)(const Params& solver);

/// By the solver's `type`.
std::map<std::string, MakeUpdateRule>& update_rules();

/// Throws Error for an unknown type, or for settings that the rule cannot take.
std::unique_ptr<UpdateRule> make_update_rule(const Params& solver);

/// A field such as `momentum`, which must be at least 0 and below 1.
float fraction_in(const Params& solver, const char* field);
/// A field such as `weight_decay`, which must be finite and not negative.
float amount_in(const Params& solver, const char* field);
/// Throws Error if the solver sets a momentum.
void refuse_momentum(const Params& solver);

}  // namespace lungo
