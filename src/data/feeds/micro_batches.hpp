// How a net's batches are divided: between workers, and into micro-batches that fit the memory.
#pragma once

#include <algorithm>
#include <vector>

#include "data/loader.hpp"

namespace lungo {

/// `batch` is always the `batch_size` of the file, which is one worker's.
struct MicroBatches {
  int worker = 0;
  int workers = 1;
  /// In training, the workers' batches make up one. In testing, each stands alone.
  bool trains = false;
  Index most_rows = 0;  ///< Of a micro-batch, or 0 for no limit.

  Index rows(Index batch) const { return most_rows > 0 ? std::min(most_rows, batch) : batch; }
  Index per_batch(Index batch) const { return batch == 0 ? 1 : divide_up(batch, rows(batch)); }
  Index whole(Index batch) const { return trains ? workers * batch : batch; }
  /// This worker's rows of the whole batch, for each forward pass over it. Training needs the
  /// losses' counts before any backward pass, so it goes over the micro-batches twice. The last
  /// pass of the first round is also the first of the second.
  std::vector<Rows> turns(Index batch) const {
    const Index count = per_batch(batch);
    std::vector<Rows> all;
    for (Index turn = trains ? 1 : 0; turn < (trains ? 2 * count : count); ++turn) {
      const Index first = turn % count * rows(batch);
      all.push_back({(trains ? worker * batch : 0) + first, std::min(rows(batch), batch - first)});
    }
    return all;
  }
};

}  // namespace lungo
