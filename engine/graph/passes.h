#pragma once

#include "engine/graph/graph.h"

/// The graph passes, in the order in which `partition` runs them.
namespace runnel {

void remove_dead_nodes(Graph& graph);

/// Makes each elementwise node the epilogue of a node whose output only it reads.
void fuse_epilogues(Graph& graph);

/// Stores the images between kernels channels-last. Inputs, outputs and reshaped values keep the
/// model's own order. A `GraphValue` keeps its logical shape; the computations carry the layout.
void choose_layouts(Graph& graph);

}  // namespace runnel
