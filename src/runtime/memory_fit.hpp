// Fits a model into the memory there is, or says what it would take.
#pragma once

#include "runtime/memory_use.hpp"

namespace lungo {

/// What a plan has chosen that changes the order of sums. Recomputation changes nothing.
struct MemoryChoices {
  Index workspace_bytes = 0;
  std::vector<Index> most_rows;  ///< For each net.

  static MemoryChoices of(const Model& model);
};

struct MemoryRules {
  std::optional<Index> limit;     ///< By default, all that the device has free.
  bool split_batch_norm = false;  ///< Each micro-batch of a batch may be normalised by itself.
};

class DoesNotFit : public Error {
 public:
  using Error::Error;
};

/// Plans the nets again if they are above the limit, and logs what that took. It tries smaller
/// workspaces, then recomputation, and then micro-batches of batches. `earlier` choices are kept if
/// they fit. Throws DoesNotFit, and leaves the smallest plans, if nothing does.
MemoryUse fit_memory(Model& model, const Overhead& overhead, const MemoryRules& rules,
                     const std::optional<MemoryChoices>& earlier = {});

}  // namespace lungo
