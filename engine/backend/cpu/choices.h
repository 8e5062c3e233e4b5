#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

/// The discrete decisions for one stage on a CPU. Each combination makes its own sketch.
struct CpuChoice {
  std::string vector_axis;  ///< Spatial or reducing. Empty only if the stage has no axis.
  bool copy = false;        ///< Whether operands that change from run to run are copied first.

  std::string name() const { return "vector_" + vector_axis + (copy ? "_copy" : ""); }
};

/// The choices worth trying, most promising first. Never empty.
std::vector<CpuChoice> cpu_choices(const Computation& computation, const Stage& stage, int lanes);

enum class Staging : uint8_t { InPlace, PackedAhead, PackedInTile, PaddedInTile, RowsInPanel };

/// How `choice` has `operand` reach the reduction.
Staging staging_of(const Computation& computation, const Stage& stage, const Access& operand,
                   const CpuChoice& choice);

/// The spatial axis whose unrolled iterations share the vectors that the stage loads, if it has another axis.
std::string row_axis(const Stage& stage, const std::string& vector_axis);

}  // namespace runnel
