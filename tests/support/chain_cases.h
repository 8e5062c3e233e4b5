#pragma once

#include <map>
#include <string>

#include "engine/graph/partition.h"
#include "tests/support/workloads.h"

namespace runnel::testing {

constexpr const char* kCausal = "where(j <= i, dot[h, i, j], -inf)";

struct AttentionOperands {
  int value_width = 11;
  std::string_view x_type{},
      w_type{};  ///< Of the first and the second factor of both products, if not float32.
};

/// An expression file. `score` is a value in terms of `dot`, and the sizes are written as in such a file.
std::string attention(const std::string& score, const std::string& queries = "19",
                      const std::string& keys = "L", int width = 9, const AttentionOperands& operands = {});
/// The same for two products of one input, of which one is the other's gate.
std::string gated_products(const char* rows, int depth, int width);

Graph graph_of_text(const std::string& text);
Partition partition_of_text(const std::string& text, const Target& target = example_cpu(),
                            Precision precision = Precision::Full);

/// All kernels as one chain, whatever the cost model says.
Computation as_chain(const Graph& graph);
/// The same for an expression file.
Computation chain_of_text(const std::string& text);

/// Small chains of misfit sizes, by name: attention, norms, and depthwise layers with their neighbours.
std::map<std::string, Computation> awkward_chains();

}  // namespace runnel::testing
