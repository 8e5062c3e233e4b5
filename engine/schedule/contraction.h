#pragma once

#include "engine/tensor/computation.h"

/// Seeing a sum of products as a batch of matrix products, however its term is bracketed. For a convolution,
/// the positions become the rows, and the taps and channels the depth.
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
  FusedAxes rows{};  ///< The axes of the result that move it alone. A depthwise filter has none.
  /// Set if it is four bits of a byte: `(element >> shift) & 15`.
  bool is_nibble = false;

  /// The element that it is, apart from a cast.
  std::optional<Access> element() const;
  double lowest() const { return is_nibble ? 0 : facts_of(type).lowest; }
  double highest() const { return is_nibble ? 15 : facts_of(type).highest; }
};

/// For products of small integers that the term scales and shifts as floats, as quantised weights have them.
/// The integers are summed exactly, block by block, and only each block's total is scaled.
struct Scaling {
  std::vector<Axis> blocks;  ///< The reduction axes along which the scale changes, if any.
  Value total;               ///< A block's sum of terms, where `Value::reduced()` is that of its products.
};

struct Contraction {
  Operand x, w;  ///< If one of them is made of constants, it is `w`.
  FusedAxes batch, depth;
  std::optional<Scaling> scaling{};  ///< Without one, the term is `x * w`.
};

/// Nothing unless the stage sums products in 32 bits.
std::optional<Contraction> contraction_of(const Computation& computation, const Stage& stage);
/// The same, for a product without scaling in which each operand has rows of its own. Scales stay inside the
/// operands.
std::optional<Contraction> matrices_of(const Computation& computation, const Stage& stage);

/// Whether `value` reads only constants, and what is derived from them.
bool is_constant(const Computation& computation, const Value& value);

}  // namespace runnel
