#pragma once

#include "engine/target/matrix_instructions.h"
#include "engine/tensor/computation.h"

/// Seeing a sum of products as a batch of matrix products. For a convolution, the positions become the rows,
/// and the taps and channels the depth.
namespace runnel {

/// Several axes, counted by one number. The last runs fastest.
struct FusedAxes {
  std::vector<Axis> axes{};

  Size extent() const { return element_count(shape_of(axes)); }
  /// Binds each axis to its digit of `number`. Past the end, only the first digit leaves its range.
  void bind(const Formula& number, Bindings& positions) const;
};

/// One factor of the term: any expression that is the same along the other factor's own axes.
struct Operand {
  Value value;
  DataType type;
  FusedAxes rows;  ///< The axes of the result that move it alone.

  /// The element that it is, apart from a cast.
  std::optional<Access> element() const;
};

struct Matrices {
  Operand x, w;  ///< If one of them is made of constants, it is `w`.
  FusedAxes batch, depth;
};

/// Nothing unless each factor has rows of its own.
std::optional<Matrices> matrices_of(const Computation& computation, const Stage& stage);

/// The instruction of a GPU's warp that gives the products exactly, or null.
const MatrixInstruction* warp_instruction_for(const Matrices& matrices, const Target& target);

/// Whether `value` reads only constants, and what is derived from them.
bool is_constant(const Computation& computation, const Value& value);

}  // namespace runnel
