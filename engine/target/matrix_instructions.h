#pragma once

#include <string>
#include <vector>

#include "engine/target/target.h"
#include "engine/tensor/data_type.h"

/// The instructions that multiply small matrices, in one table.
namespace runnel {

/// Something that only some chips of an instruction set have.
struct CpuExtension {
  std::string name;
  std::string llvm_features;
  std::string test_in_c;  ///< As for an `InstructionSet`.
  bool runs_here;
};

const std::vector<CpuExtension>& cpu_extensions();

/// Where an instruction keeps its sums while it adds to them.
enum class Fragment : uint8_t {
  Lanes,       ///< In a vector, one in each lane.
  ShortLanes,  ///< The same, but as two parts of 16 bits, so only a short sum of small numbers fits.
  Squares,     ///< Two rows by two columns in each vector.
  Tiles,  ///< In AMX's registers. It reads its operands from memory, and can do with fewer rows or steps.
  Warp,   ///< Spread over the 32 threads of a GPU's warp. It has 8 lanes, and a group is 16 bytes.
};

/// One instruction means
///
///     for i < rows, s < steps, j < lanes, g < group:   sum[i, j] += x[i, s group + g] * w[s, j, g]
///
/// where the lanes are those of the instruction set. The weights lie in memory in just that order.
struct MatrixInstruction {
  std::string name;  ///< As in assembly.
  std::string isa;
  std::string extension;  ///< Empty if every chip of the instruction set has it.
  DataType x, w, sum;
  int rows, steps, group;
  Fragment fragment;
  double cost;  ///< Its time, in float32 multiply-adds of whole vectors; on a GPU, in float16 instructions.
  std::string intrinsic;

  /// Its multiply-adds in a given time, over those of float32.
  double rate(const Target& target) const;
};

/// Those of each instruction set are in order of preference.
const std::vector<MatrixInstruction>& matrix_instructions();

std::vector<const MatrixInstruction*> matrix_instructions_of(const Target& target);

/// Null if it needs none.
const CpuExtension* extension_of(const MatrixInstruction& instruction);

}  // namespace runnel
