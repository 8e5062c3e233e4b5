#pragma once

#include <span>
#include <string_view>

/// The instructions that the 32 threads of a warp do together. The layouts are those of the PTX manual's
/// sections on "matrix fragments", written down apart from the code generator.
namespace runnel::testing {

/// One thread's part in an instruction.
struct WarpRequest {
  /// "shfl", "ldmatrix" or "ldmatrix.trans", or what follows "mma.sync.aligned."; null if the thread makes
  /// none.
  const char* instruction = nullptr;
  void* result = nullptr;
  const void* a = nullptr;  ///< Its registers, the row that it names, or the 8 bytes that it shuffles.
  const void* b = nullptr;  ///< Its registers, or the distance of a shuffle.
};

/// Throws unless a whole warp asks for the same instruction.
void run_on_warp(std::span<const WarpRequest> requests);

struct MatrixPlace {
  int row, column;
};

/// Where a thread's `element` lies in the matrix 'a' (16 by `depth`), 'b' (`depth` by 8) or 'c' (16 by 8).
MatrixPlace place_in_fragment(char matrix, int depth, int lane, int element);

/// Which of the named rows, and which of its eight elements, `ldmatrix` gives to a thread as its `element`.
MatrixPlace place_of_loaded(bool transposed, int lane, int element);

}  // namespace runnel::testing
