#pragma once

#include "engine/schedule/instructions.h"

/// Restating a sum of products as `y[m, n] = sum(k; x_shared[m, k] * w_shared[n, k])`, for tiles_rule.cpp.
namespace runnel::gpu {

/// The elements of that type that one instruction can move.
inline int64_t run_of(DataType type) { return kGpuVectorBytes / size_of(type); }

/// The stage that holds one operand as a matrix. The rule computes it panel by panel, in shared memory.
struct Panel {
  std::string stage{};
  Axis rows{};
  bool transposed = false;       ///< The matrix is [k, row] instead of [row, k].
  bool lies_along_rows = false;  ///< Its source does, so adjacent threads should fetch adjacent rows.
  int64_t run = 1;               ///< What one thread takes at once, along the matrix's last dimension.
  bool is_gathered = false;      ///< A run is no aligned run of its source, so it is made element by element.
  std::optional<DataType> packed_as{};  ///< If set, it is fetched from a packed copy of that type.
};

struct MatrixForm {
  std::string
      product{};  ///< The stage. Its axes are perhaps p and b, and then m and n in the output's order.
  const MatrixInstruction* instruction = nullptr;  ///< Null for plain multiply-adds.
  Panel x{}, w{};
  /// The added stages that are kernels of their own, each with the axis along which it stores.
  std::map<std::string, std::string> helpers{};

  // What came of the choices.
  bool has_copies = false;
  int64_t parts = 1;
  bool has_producers = false;
};

/// Each is taken where it applies.
struct FormChoices {
  /// A kernel before the product copies each input that cannot be fetched in aligned runs, so that it can.
  bool copies_inputs = false;
  /// Several blocks divide the reduction. A kernel after the product adds their sums up, in order.
  bool splits = false;
  /// A panel computes the small window or the elementwise stage that it would have fetched the result of.
  bool fuses_producers = false;
};

/// Replaces a matrix product of `written` in `restated`, where others may have been replaced before. It gives
/// nothing and changes nothing if a tensor would grow too large.
std::optional<MatrixForm> restate_as_matrices(Computation& restated, const Computation& written,
                                              const Stage& product, const FormChoices& choices,
                                              const Target& target);

}  // namespace runnel::gpu
