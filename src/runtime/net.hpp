// A compiled net: its graph, its plan and, once allocated, the means to run it.
#pragma once

#include <functional>

#include "plan/micro_batch_graph.hpp"
#include "runtime/executor.hpp"

namespace lungo {

/// Values in ordinary memory, in Caffe's order.
struct Array {
  Shape shape;
  std::vector<float> values;
};

class Net {
 public:
  /// Called after a step has been queued.
  using Observer = std::function<void(const Step&)>;
  static constexpr Index kAnySize = std::numeric_limits<Index>::max();

  /// Builds, optimises and plans for whole batches. It allocates nothing.
  Net(const Params& params, const NetOptions& options, Backend& device, Weights& weights);
  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;

  /// Plans again, for micro-batches of `most_rows` samples, or whole batches if that is 0. It
  /// recomputes what it must to bring the arena down to `arena_floats`. Throws Error, and changes
  /// nothing, if a layer cannot take such a micro-batch.
  void replan(Index most_rows, Index arena_floats = kAnySize);
  /// From now on it makes cheap activations again on a GPU too, as it always does on the CPU.
  void spare_memory();

  /// For this worker's whole batch, and for one micro-batch of it, which is what runs.
  const Graph& whole_graph() const { return whole_graph_; }
  const Graph& graph() const { return graph_; }
  const Plan& plan() const { return plan_; }
  Backend& device() const { return device_; }
  const MicroBatches& micro_batches() const { return micro_batches_; }
  Index batch() const { return batch_; }
  /// The rows of a batch that each of its forward passes takes.
  const std::vector<Rows>& turns() const { return turns_; }

  /// Everything below needs this first. The arena has room for `plan().arena_floats`.
  void allocate(float* arena, Random random);

  /// Takes the next turn.
  void forward();
  /// Adds to the weights' gradients. No other net of the model may run between the two passes.
  void backward(const Observer& after_step = {});
  /// For an interactive net: only the steps of the nodes that are `chosen`.
  void run_part(Step::Kind direction, const std::function<bool(int node)>& chosen);
  /// For the steps of both passes.
  void observe(Observer observer) { observer_ = std::move(observer); }

  /// For an interactive net. The second passes the inputs' new shapes on to every other value.
  void reshape_input(ValueId id, const Shape& shape) { executor_->set_shape(id, shape); }
  void reshape();

  /// In the latest pass.
  Shape shape(ValueId id) const { return executor_->value(id).shape; }
  std::vector<std::pair<ValueId, Tensor>> written_by(const Step& step) const {
    return executor_->written_by(step);
  }

  /// The totals of a divided batch lie on the device: the sum and the count of each mean, and then
  /// the weighted sum of the losses that are no means.
  Index total_floats() const { return 2 * std::ssize(totalled_) + 1; }
  void add_to_totals(float* totals);
  /// Gives the means, and the backward pass that follows, the counts of the whole batch.
  void adopt_totals(const float* totals);
  /// *loss += factor * (the weighted sum of the losses), on the device. A divided batch gives the
  /// totals that it has adopted.
  void add_loss_to(float* loss, float factor, const float* totals = nullptr);
  /// Throws if a label has been out of range. The CPU does so in `forward`; a GPU must be asked.
  void check_labels();

  /// For an input, an output, or a blob that NetOptions keeps.
  ValueId find(const std::string& blob) const;
  Array read(ValueId id);
  Array read_gradient(ValueId id);
  /// The values of a last micro-batch may be fewer than the plan's.
  void write(ValueId id, std::span<const float> values);
  void write_gradient(ValueId id, std::span<const float> values);
  /// For each value of a loss or a score, what it was divided by. Empty for any other blob.
  std::vector<float> read_counts(ValueId id);

  /// Batches begun so far. Randomness depends on it. Setting it gives up the rest of a batch.
  Index passes() const { return passes_; }
  void set_passes(Index passes);
  /// Of the latest forward pass.
  Rows rows() const { return turns_[(next_turn_ + turns_.size() - 1) % turns_.size()]; }
  /// With the names of their layers.
  std::vector<std::pair<std::string, Feed*>> feeds() const;
  State* state(int node) const { return executor_->state(node); }

 private:
  void run(const Step& step);
  Array download(const Tensor& tensor, ValueId id);
  void upload(std::span<const float> values, const Tensor& tensor, ValueId id);
  int producer_of(ValueId id) const;
  std::optional<std::string> record_behind(ValueId id, Index turn, Index sample) const;
  void add_losses(bool means, float factor, float* total);
  void make_room_to_sum(Index count);
  LossSums* loss_sums_of(int node) const;

  Backend& device_;
  Weights& weights_;
  bool optimize_;
  bool spares_memory_ = false;
  Graph whole_graph_;
  Index batch_;
  MicroBatches micro_batches_;
  Graph graph_;
  Plan plan_;
  std::vector<Rows> turns_;
  std::vector<int> totalled_;  // The nodes whose means are totalled.
  std::unique_ptr<Executor> executor_;
  Memory loss_scratch_;
  Index loss_scratch_floats_ = 0;
  Observer observer_;
  Index passes_ = 0;
  std::size_t next_turn_ = 0;
  Index turns_taken_ = 0;
  std::vector<Index> latest_batch_;  // That each node has run forward, which a script may stagger.
};

}  // namespace lungo
