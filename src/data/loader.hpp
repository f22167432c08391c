// Fills batches from a dataset ahead of time, on worker threads.
#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "data/dataset.hpp"

namespace lungo {

/// Some neighbouring samples of a batch.
struct Rows {
  Index first = 0;
  Index count = 0;
};

struct LoaderOptions {
  Index batch_size = 1;  ///< The samples that a slot has room for.
  bool shuffle = false;  ///< A new order for each epoch.
  int threads = 1;
  Random random;
  Index start = 0;                                ///< The position of the first sample.
  Index end = std::numeric_limits<Index>::max();  ///< The position at which the run is to end.
  Random order;  ///< Loaders with the same one shuffle datasets of one size alike.

  // For slots that hold parts of batches. The defaults make each slot a whole one.
  Index whole = batch_size;                     ///< The samples of a batch.
  Index stride = whole;                         ///< From the start of one batch to the next.
  std::vector<Rows> parts = {{0, batch_size}};  ///< What the slots hold of each batch, in turn.

  /// After waiting this long for a slot, and each time that that has doubled, it warns.
  std::chrono::duration<double> patience = std::chrono::seconds(30);

  Index record_at(const Dataset& dataset, Index position) const {
    return shuffle ? dataset.shuffled_record(position, order) : position % dataset.size();
  }
};

/// The samples form one endless sequence. The one at position p comes from options.record_at(p) and
/// draws from random.fork(p), so neither the threads nor a restart change a batch. Use a loader
/// from one thread.
class Loader {
 public:
  /// `slots` are two or more buffers of slot_floats each, which outlive the loader and are filled
  /// in turn. A worker calls `wait_until_reusable`, if there is one, before it fills a slot again.
  /// That may block, and what it throws comes out of next.
  Loader(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options,
         std::vector<float*> slots, std::function<void(int slot)> wait_until_reusable);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  /// Waits for the samples that are being loaded, and for no others.
  ~Loader();

  /// Gives up the previous slot, waits for the next batch and returns its slot. If a sample of that
  /// batch failed, this and every later call throw the error of the earliest.
  int next();

  /// A slot holds the whole batch of each top in turn, at offsets that are multiples of 64 floats.
  static Index slot_floats(const Dataset& dataset, Index batch_size);
  static Index top_offset(const Dataset& dataset, Index batch_size, int top);

 private:
  class Ring;
  std::unique_ptr<Ring> ring_;
};

}  // namespace lungo
