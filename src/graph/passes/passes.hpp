// The passes over a graph, in the order in which they run.
#pragma once

#include "graph/graph.hpp"
#include "graph/weights.hpp"

namespace lungo {

/// Finds the gradients that lead from a loss to a trained weight or, with `force_backward`, from
/// any output to any input. No others are computed.
void find_gradients(Graph& graph, const Weights& weights);

/// Replaces each chain of pointwise layers that spells an Activation by that.
void recognize_activations(Graph& graph);

/// Makes the BatchNorm, Scale, sum and activation that follow a layer its Epilogue.
void fuse_epilogues(Graph& graph);

/// Keeps NHWC from one convolution to the next, and converts for layers that need NCHW.
void choose_layouts(Graph& graph);

/// Keeps in bf16 each value, and its gradient, that only layers which can take that touch.
void choose_types(Graph& graph);

/// Has a convolution sum its output for the BatchNorm that reads it, if the device can.
void measure_in_convolutions(Graph& graph);

/// Tells the layers that their weights will not change, and marks the filters that the device will
/// put into its own order. It leaves alone those that any layer needs in Caffe's.
void seal_weights(Graph& graph, Weights& weights);

}  // namespace lungo
