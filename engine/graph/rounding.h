#pragma once

#include "engine/graph/graph.h"

/// The ways in which a tolerance lets a product round its operands, in one table.
namespace runnel {

/// Whole numbers in blocks along the sum, each block with a step of its own. None needs a calibration.
struct BlockForm {
  enum class Input : uint8_t {
    Floats,  ///< It stays as it is.
    Blocks,
    Rows,  ///< All that one sum reads shares a step, and so does a filter. A GPU and AMX need that.
    /// As `Blocks`, with numbers so small that each half of a block can be summed in 16 bits. Plain x86
    /// multiplies those twice as fast as whole bytes.
    ShortBlocks,
  };

  Input input;
  int64_t block;
  /// Each mixes the terms in fours, by a Hadamard matrix. That spreads an outlier over its block.
  int rotations;
  int input_peak;
  int weight_bits = 8;
};

struct Rounding {
  const char* name;
  bool (*serves)(const Target&);
  Precision precision = Precision::Full;  ///< Without a form, the product gets what this precision gives.
  std::optional<BlockForm> form{};
};

/// In about the order of their errors.
std::span<const Rounding> roundings();
/// Null for `kExact`, and for a name of another release.
const Rounding* rounding_named(const std::string& name);

constexpr const char* kExact = "exact";

/// Of a fused graph: each product of floats, by its node's position. The names are the model's
/// own as far as it has any, so they do not depend on sizes or on the device.
std::map<size_t, std::string> float_products(const Graph& graph);

/// Gives the nodes what `Graph::choice` names for them, if that serves the target.
void assign_roundings(Graph& graph, const Target& target);

/// Restates each product whose rounding has a `BlockForm`, and adds the kernels that prepare its input. One
/// that does not suit the form stays exact, and loses its rounding.
void quantise_products(Graph& graph, const Target& target);

/// A hash of the constants that the workload itself holds, and of the names of its outputs.
std::string weights_fingerprint(const Graph& graph);

}  // namespace runnel
