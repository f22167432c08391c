// What the passes ask of a layer. They ask only for what its Declaration offers.
#pragma once

#include <optional>

#include "lungo/activation.hpp"
#include "lungo/tensor.hpp"

namespace lungo {

/// Later layers whose work a layer does as it writes. Their weights follow its own, in this order.
struct Epilogue {
  enum class Stage { kNormalize, kScale, kAdd, kActivate, kNone };

  std::optional<float> frozen_epsilon;  ///< A BatchNorm by its three blobs of running statistics.
  bool scales = false;                  ///< By a weight for each channel...
  bool shifts = false;                  ///< ...and then a bias.
  bool adds = false;                    ///< One more input, which `declare` is not shown.
  Activation activation;
};

struct Tuning {
  Epilogue epilogue;
  DataType first_input_type = DataType::kFloat32;
  DataType type = DataType::kFloat32;  ///< Of the other inputs, and of the outputs.
  int workers = 1;           ///< A layer that `normalizes` takes their batches together as its own.
  bool sealed = false;       ///< Its weights never change.
  bool shapes_vary = false;  ///< Its inputs' shapes may differ from one pass to the next.
  bool packed_filters = false;
  bool sums_output = false;
  bool reads_sums = false;
};

}  // namespace lungo
