// What every layer that reads a dataset has in common.
#pragma once

#include "data/feeds/micro_batches.hpp"
#include "device/backend.hpp"
#include "lungo/layer.hpp"

namespace lungo {

struct FeedSpec {
  std::shared_ptr<const Dataset> dataset;
  Index batch_size = 1;
  bool shuffle = false;
  Index prefetch = 4;   ///< Batches.
  Index most_skip = 0;  ///< Start at a random record below this one.
  bool one_epoch = false;
  MicroBatches micro_batches;

  /// The most that one forward pass gets.
  Index rows() const { return micro_batches.rows(batch_size); }
  bool ends_short() const {
    return batch_size % rows() != 0 || (one_epoch && dataset->size() % batch_size != 0);
  }
};

/// A source's state: its loader, which starts with the first batch, and its place in the data.
class Feed : public State {
 public:
  Feed(FeedSpec source, Backend& device, const Seeds& seeds);

  const FeedSpec& source() const { return source_; }
  void deliver(const Context& context);

  /// How many samples have been drawn by all workers, in batches that are finished.
  Index position() const { return position_of(turn_); }
  void seek(Index position);
  /// How long the run is, for augmentation that changes towards its end. Before the first batch.
  void expect_batches(Index count) { options_.end = std::max<Index>(count, 1) * options_.stride; }
  /// The record behind a row of what it delivered `passes_ago` forward passes before the latest.
  Index record(Index passes_ago, Index row) const;
  std::string describe(Index passes_ago, Index row) const;
  double seconds_waited() const { return seconds_waited_; }

  /// What it takes of the host's memory, and of a GPU's.
  static Index host_bytes(const FeedSpec& source, int threads);
  static Index gpu_bytes(const FeedSpec& source);

 protected:
  /// Of the rows being delivered. Training goes over the micro-batches of a batch twice.
  bool is_first_visit() const {
    return turn_ % std::ssize(options_.parts) < source_.micro_batches.per_batch(source_.batch_size);
  }

 private:
  /// Makes the first `rows` samples of a loaded batch contiguous, and gives the shape of each top.
  virtual std::vector<Shape> arrange(std::span<float* const> tops, Index rows);
  /// The top that says how much of its canvas each picture fills, if that may be less than all.
  virtual std::optional<int> top_of_extents() const { return std::nullopt; }
  void replace_uncoded(const Tensor& pictures);

  // Both for the forward pass that is `turn` passes after the one at `start_`.
  Index position_of(Index turn) const;
  Index first_sample_of(Index turn) const;

  FeedSpec source_;
  Backend& device_;
  LoaderOptions options_;
  Index lead_;  // How far this worker's own batches lie ahead of the first worker's.
  Index start_ = 0;
  Index turn_ = 0;
  double seconds_waited_ = 0;
  std::unique_ptr<Staging> staging_;
  std::unique_ptr<Loader> loader_;  // After the staging, so that it stops first.
};

/// Its tops are the first of the dataset's, with the batch as a new first axis.
class SourceLayer : public Layer {
 public:
  SourceLayer(FeedSpec source, int outputs) : source_(std::move(source)), outputs_(outputs) {}

  const FeedSpec& source() const { return source_; }
  /// Reads each record once, in order. The last batch may be smaller.
  std::unique_ptr<Layer> for_one_epoch() const;
  std::unique_ptr<Layer> divided(const MicroBatches& micro_batches) const;

  void declare(Declaration& declaration) const override;
  void forward(const Context& context) const override;
  std::unique_ptr<State> make_state(Device& device, const Seeds& seeds) const override;

 private:
  /// A layer that overrides anything else overrides this too.
  virtual std::unique_ptr<SourceLayer> copy() const { return std::make_unique<SourceLayer>(*this); }

  FeedSpec source_;
  int outputs_;
};

/// A `batch_size` field, which must be at least 1.
Index batch_size_in(const Params& params);

}  // namespace lungo
