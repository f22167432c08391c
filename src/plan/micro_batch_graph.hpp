// A graph for one worker's micro-batch, and what stands in the way of one.
#pragma once

#include "data/feeds/micro_batches.hpp"
#include "graph/graph.hpp"

namespace lungo {

/// How many samples the net takes at once. 0 if it is made of constants.
Index batch_of(const Graph& graph);

/// The first layer that needs its whole batch at once, if there is one.
const Node* coupling_layer(const Graph& graph, bool except_normalizers = false);
/// Why micro-batches would not give the result of the whole batch, if they would not.
std::optional<Diagnostic> obstacle_to_micro_batches(const Graph& graph, bool except_normalizers);

/// Whether its first top is a mean that the net can make one over the whole batch. It cannot if a
/// later layer has read that top by then.
bool is_totalled(const Graph& graph, const Node& node);
/// Workers add up their losses, which is right for those of samples, and for totalled means. This
/// makes the sum of any other loss a mean over the workers, as in Caffe.
void average_losses_of_whole_batches(Graph& graph, int workers);

/// The graph for one worker's micro-batch. It shares the layers, but for those that make the batch.
/// Throws Error if a layer cannot take the micro-batch.
Graph divided(Graph graph, const MicroBatches& micro_batches);

}  // namespace lungo
