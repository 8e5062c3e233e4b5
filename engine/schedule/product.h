#pragma once

#include <functional>
#include <optional>

#include "engine/target/matrix_instructions.h"
#include "engine/tensor/computation.h"

/// Finding the sums that a matrix instruction can do.
namespace runnel {

/// One side of a product: an element, perhaps converted, or some of its bits.
struct Factor {
  Access element;
  DataType stored;
  DataType type;  ///< After any cast.
  /// If the mask is not 0, the factor is `(element >> shift) & mask`.
  Value shift{};
  int mask = 0;

  double lowest() const { return mask != 0 ? 0 : facts_of(type).lowest; }
  double highest() const { return mask != 0 ? mask : facts_of(type).highest; }
  /// Whether an instruction's operand of that type holds each of its values.
  bool fits(DataType operand) const;
};

std::optional<Factor> factor_of(const Value& value,
                                const std::function<DataType(const Access&)>& stored_type);

/// `(float32(product) - offset) * scale`, as weights that are quantised in blocks give it.
struct ScaledTerm {
  Value product, offset, scale;
};

std::optional<ScaledTerm> as_scaled(const Value& term);

/// A stage whose term is `x * w`, perhaps scaled.
struct Product {
  Factor x, w;
  Axis lanes;                  ///< It moves the weights alone.
  Axis depth;                  ///< The reduction axis along which `x` lies in a row.
  std::optional<Axis> rows{};  ///< It moves `x` alone.
  bool is_scaled =
      false;  ///< The offset and the scale then change along the first reduction axis, and no other.
};

std::optional<Product> product_of(const Computation& computation);

/// An instruction as a product uses it, with no more rows and steps than are of use.
struct MatrixUse {
  const MatrixInstruction* instruction;
  int64_t rows, steps;

  int64_t depth() const { return steps * instruction->group; }
};

/// The target's best instruction that gives the product exactly, and then AMX's if that does too.
std::vector<MatrixUse> instructions_for(const Computation& computation, const Product& product,
                                        const Target& target);

/// The same computation with the rows and the depth made up to whole instructions. The added weights are 0,
/// and the added rows are not stored.
Computation padded_for(Computation computation, const Product& product, const MatrixUse& use);

}  // namespace runnel
