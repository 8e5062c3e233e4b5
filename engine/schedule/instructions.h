#pragma once

#include "engine/schedule/contraction.h"
#include "engine/target/matrix_instructions.h"

/// Which rows of the table of matrix instructions can do a contraction.
namespace runnel {

/// An instruction as a contraction uses it.
struct MatrixUse {
  const MatrixInstruction* instruction;
  Contraction product;  ///< Its `w` is the operand that lies along the lanes.

  // The rest is for a CPU, whose instructions take one axis of each kind. A GPU's take the fused ones.
  Axis lanes{};
  Axis depth{};
  std::optional<Axis> row_axis{};
  int64_t rows = 1, steps = 1;  ///< No more than are of use.

  /// The terms that one instruction adds to each sum.
  int64_t terms() const { return steps * instruction->group; }
  /// The elements that the operands are read from.
  Access x() const { return loads_of(product.x.value).front(); }
  Access w() const { return loads_of(product.w.value).front(); }
};

/// The target's best instruction that gives the stage's sums exactly, and then AMX's if that does too.
/// `lanes` may name the axis that a CPU's lanes must lie along.
std::vector<MatrixUse> instructions_for(const Computation& computation, const Stage& stage,
                                        const Target& target, const std::string& lanes = {});

/// Makes the rows and the depth up to whole instructions. The added terms are 0, and the added rows are not
/// stored.
void pad_for(const MatrixUse& use, Stage& stage);

}  // namespace runnel
