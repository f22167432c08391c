// Runs the steps of a plan: lends each layer its memory, and follows shapes that depend on data.
#pragma once

#include "graph/weights.hpp"
#include "layer/loss_sums.hpp"
#include "runtime/buffer_memory.hpp"
#include "runtime/labels.hpp"

namespace lungo {

/// Which forward pass a step belongs to.
struct Pass {
  Index batch = 0;  ///< The net's batches before this one. Randomness depends on it.
  Index first_sample = 0;
  Index turn = 0;  ///< The net's forward passes before this one.
};

class Executor {
 public:
  /// All that is passed by reference must outlive the executor, and `arena` too.
  Executor(const Graph& graph, const Plan& plan, Backend& device, const Weights& weights,
           float* arena, Random random);

  /// Throws Error in the name of the step's layer.
  void run(const Step& step, const Pass& pass);

  /// For an input of an interactive graph.
  void set_shape(ValueId id, const Shape& shape);
  /// Gives a node's outputs the shapes that follow from its inputs, without running it.
  void reshape(int node);

  /// With the shape that they had in the latest pass.
  Tensor value(ValueId id) const { return tensor(plan_.values[id], id); }
  Tensor gradient(ValueId id) const { return tensor(plan_.gradients[id], id); }
  /// The outputs or the gradients that the step has just written, with their values.
  std::vector<std::pair<ValueId, Tensor>> written_by(const Step& step) const;
  float* address(BufferId id) const { return memory_.address(id); }
  State* state(int node) const { return states_[node].get(); }
  float* bad_label() const { return bad_label_.get(); }

 private:
  // What a node needs for the shapes of this pass.
  struct Needs {
    Index terms = 0;
    std::vector<Index> forward_scratch;
    std::vector<Index> backward_scratch;
    std::vector<Index> saved;
  };

  void queue(const Step& step, const Pass& pass);
  void forward(const Step& step, const Pass& pass);
  void backward(const Step& step, const Pass& pass);
  void follow_shapes(int index);
  Context lend(const Step& step, const Pass& pass, const std::vector<Index>& scratch_needs);
  void lend_scratch(const Step& step, const std::vector<Index>& needs);
  void bind(std::vector<Tensor>& tensors, const std::vector<BufferId>& buffers,
            const std::vector<ValueId>& values, Layout layout);
  Tensor tensor(BufferId buffer, ValueId id) const;
  Index floats_of(ValueId id) const;

  const Graph& graph_;
  const Plan& plan_;
  Backend& device_;
  const Weights& weights_;
  Random random_;

  BufferMemory memory_;
  Memory bad_label_;
  std::vector<Memory> spills_;
  Index spill_floats_ = 0;
  std::vector<Shape> shapes_;
  std::vector<Needs> needs_;
  std::vector<bool> has_saved_;  // As in Context, for each node.
  std::vector<std::unique_ptr<State>> states_;

  // Behind the spans of the current Context.
  struct {
    std::vector<Tensor> inputs, outputs, weights, saved, scratch, counts;
    std::vector<Tensor> input_gradients, output_gradients, weight_gradients;
  } lent_;
};

}  // namespace lungo
