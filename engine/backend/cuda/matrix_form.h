#pragma once

#include "engine/schedule/instructions.h"

/// Restating a sum of products as `y[m, n] = sum(k; x_shared[m, k] * w_shared[n, k])`, for
/// matrix_tiles_rule.cpp.
namespace runnel::gpu {

/// The stage that holds one operand as a matrix. The rule computes it panel by panel, in shared memory.
struct Panel {
  std::string stage;
  Axis rows;
  bool transposed;           ///< The matrix is [k, row] instead of [row, k].
  bool lies_along_rows;      ///< Its source does, so adjacent threads should fetch adjacent rows.
  int64_t run;               ///< What one thread fetches at once, along the matrix's last dimension.
  bool is_gathered = false;  ///< A run is not aligned in its source, so it is read element by element.
};

struct MatrixForm {
  Computation computation;
  std::string product;  ///< The stage. Its axes are perhaps p and b, and then m and n in the output's order.
  Panel x, w;
  int64_t parts;
  /// The added stages that are kernels of their own, each with the axis along which it stores.
  std::map<std::string, std::string> helpers;
};

struct FormChoices {
  const MatrixInstruction* instruction;  ///< Null for plain multiply-adds.
  /// A kernel before the product copies each input that cannot be fetched in aligned runs, so that it can.
  bool copies_inputs;
  /// At most so many blocks divide the reduction. A kernel after the product adds their sums up, in order.
  int64_t most_parts;
};

/// Nothing if a choice does not apply, as when no input needs copying. The stage must be a matrix product.
std::optional<MatrixForm> matrix_form(const Computation& computation, size_t position,
                                      const FormChoices& choices);

}  // namespace runnel::gpu
