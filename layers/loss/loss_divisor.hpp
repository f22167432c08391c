// What a loss is divided by: the `normalization` of a `loss_param`.
#pragma once

#include "layers/layer_file.hpp"

namespace lungo {

class LossDivisor {
 public:
  enum class Kind { kFull, kValid, kBatchSize, kNone };

  explicit LossDivisor(const Params& params, Kind fallback = Kind::kValid) : kind_(fallback) {
    if (params.has("normalization")) {
      const auto name = params.get<std::string>("normalization");
      if (name == "FULL") kind_ = Kind::kFull;
      if (name == "VALID") kind_ = Kind::kValid;
      if (name == "BATCH_SIZE") kind_ = Kind::kBatchSize;
      if (name == "NONE") kind_ = Kind::kNone;
    } else if (params.has("normalize")) {
      kind_ = params.get<bool>("normalize") ? Kind::kValid : Kind::kBatchSize;
    }
  }

  /// What one term adds to the count.
  constexpr float count(bool valid, bool first_of_its_sample) const {
    const bool counts = kind_ == Kind::kFull || (kind_ == Kind::kValid && valid) ||
                        (kind_ == Kind::kBatchSize && first_of_its_sample);
    return counts ? 1 : 0;
  }

 private:
  Kind kind_;
};

}  // namespace lungo
