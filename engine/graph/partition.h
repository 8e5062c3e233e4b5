#pragma once

#include "engine/graph/graph.h"
#include "engine/target/target.h"

namespace runnel {

/// A computation that is tuned once, however many nodes run it.
struct Task {
  std::string name;
  std::string key;  ///< See `computation_key`.
  Computation computation;
  int count = 0;
  double flops = 0;
  bool cold_constants = false;  ///< The model's weights overflow the caches, so every run fetches them anew.
  std::string label{};          ///< For people; see `Caption`. In a log that has none, it is the name.

  /// Where it is timed. Its latency, flops and bytes are geometric means over these.
  std::vector<SizeValues> timed_sizes{{}};

  /// Only in a session, whose model ran it before a later release drew other kernels.
  bool is_superseded() const { return count == 0; }
  bool has_range() const { return !timed_sizes.front().empty(); }
  double flops_at(const SizeValues& sizes) const;
  /// Of the arguments and the output.
  int64_t bytes() const;
  int64_t constant_bytes() const;
};

/// A graph whose nodes are kernels. Tuning and running share it.
struct Partition {
  Graph graph;
  std::vector<Task> tasks;  ///< In order of first use.
  std::vector<size_t> task_of_node;
};

/// Runs all passes.
Partition partition(Graph graph, const Target& target);

/// The passes before any product is rounded. They leave a node for each product, with its epilogue.
void form_kernels(Graph& graph, const Target& target);
/// The last step, in which equal nodes become one task.
Partition collect_tasks(Graph graph, const Target& target);

void remove_dead_nodes(Graph& graph);

/// Of several nodes that compute the same from the same values, the first serves all readers.
void merge_twins(Graph& graph);

/// Finds the outputs that are an input of varying length with rows added, and makes each a `GrowingCache`.
void keep_caches(Graph& graph);

/// Joins nodes wherever that computes nothing twice. A transpose, slice or broadcast becomes index
/// arithmetic in each reader; an elementwise node moves into its only reader, or becomes the epilogue of a
/// node whose output only it reads.
void fuse(Graph& graph);

/// The time to analyse and compile a kernel grows with the square of its stages, and more would gain little.
constexpr size_t kMaxChainedStages = 16;

/// Joins kernels into tasks of several stages: attention wherever the target can run it as one, and any
/// others where the cost model predicts a gain.
void join_chains(Graph& graph, const Target& target);
/// Only the first of the two.
void join_attention(Graph& graph, const Target& target);

/// A node that takes one value twice, under one shape, takes it once.
void merge_equal_inputs(Node& node);

/// Turns a causal mask that the node's first stage reads from a constant into a comparison of indices. A
/// sketch can then see what it hides, and it takes no memory.
void spell_out_triangles(const Graph& graph, Node& node);

/// Stores the images between kernels channels-last. Inputs, results and reshaped values keep the
/// model's own order. A `GraphValue` keeps its logical shape; the computations carry the layout.
void choose_layouts(Graph& graph);

}  // namespace runnel
