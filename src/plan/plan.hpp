// Every step of a pass and every buffer that it touches, fixed before anything runs.
#pragma once

#include "plan/views.hpp"

namespace lungo {

using BufferId = int;
constexpr BufferId kNoBuffer = -1;

struct Buffer {
  Index floats = 0;
  /// It outlasts the pass, so it lies in the net's own memory rather than in the shared arena.
  bool kept = false;
  int first_step = -1;
  int last_step = -1;
  BufferId continues = kNoBuffer;  ///< It is written in place over this earlier buffer.
  Index offset = 0;
  /// It has no memory of its own, but lies in this buffer, as a Part does.
  BufferId whole = kNoBuffer;
  Index first = 0;
  Index gap = 0;
};

struct Step {
  enum class Kind {
    kForward,
    kBackward,
    kForwardAgain,  ///< For the backward steps that follow.
    kRepeat,      ///< The same for a layer that normalises, which needs only a part of its forward
                  ///< pass.
    kSeed,        ///< Fills `outputs[0]`, the gradient of `value`, with the value's loss weight.
    kAccumulate,  ///< Adds `inputs[0]` to `outputs[0]`, the gradient of `value`.
  };

  Kind kind = Kind::kForward;
  int node = 0;
  ValueId value = 0;
  bool adds = false;  ///< As Context::adds_gradient.

  // As in Context, with kNoBuffer for what is not available.
  std::vector<BufferId> inputs;
  std::vector<BufferId> outputs;
  std::vector<BufferId> input_gradients;
  std::vector<BufferId> output_gradients;
  std::vector<BufferId> saved;
  std::vector<BufferId> scratch;
  std::vector<BufferId> counts;
  BufferId terms = kNoBuffer;
  BufferId loss_sums = kNoBuffer;

  bool recomputes() const { return kind == Kind::kForwardAgain || kind == Kind::kRepeat; }
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  int forward_steps = 0;  ///< These come first, one for each node.

  // For each value. Only those of kept values can be read after a pass.
  std::vector<BufferId> values;
  std::vector<BufferId> gradients;

  Index arena_floats = 0;
  Index kept_floats = 0;
};

/// Whether the node's outputs can be made again in the backward pass.
bool can_recompute(const Graph& graph, const Node& node);

/// For each value, whether a backward step reads it. `needs` is from `reserve_all`.
std::vector<bool> read_by_backward(const Graph& graph, const std::vector<Reservation>& needs);

/// Lists the steps and the buffers, with their lifetimes. A value that is `dropped` is made again
/// when backward needs it, and so is any that this takes and that would not be there anyway.
/// Without `in_place`, no buffer continues or is another. `parts` are never dropped.
Plan schedule(const Graph& graph, const std::vector<Reservation>& needs,
              const std::vector<bool>& dropped, bool in_place, std::vector<Part> parts = {});

/// For each step, the floats of the arena's buffers that are alive during it.
std::vector<Index> live_floats(const Plan& plan);

/// Gives each buffer its offset. With `reuse`, buffers whose lifetimes do not meet may overlap.
void place_buffers(Plan& plan, bool reuse);

/// " (most for layer `conv1`: 3 GiB)", among the kept buffers or among those of the arena.
std::string largest_share(const Graph& graph, const Plan& plan, bool kept);

/// Asks a node's layer what memory it needs for these shapes.
Reservation reserve_for(const Node& node, Device& device, std::vector<Shape> inputs,
                        std::vector<Shape> outputs);
/// Of every node, for the shapes of the graph.
std::vector<Reservation> reserve_all(const Graph& graph, Device& device);

}  // namespace lungo
