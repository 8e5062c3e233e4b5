#pragma once

#include <string>

#include "engine/target/matrix_instructions.h"

namespace runnel::testing {

/// LLVM bitcode in which each of x86's matrix instructions calls a function of this process instead. Those do
/// what Intel's manual says of the instruction, so the kernel runs on any x86 chip.
std::string with_plain_instructions(const std::string& bitcode);

/// Instructions that no chip has, and that only `with_plain_instructions` can run: one for pairs of float16,
/// and one for float32. Each needs an extension of its own name.
std::vector<MatrixInstruction> made_up_rows();

}  // namespace runnel::testing
