#pragma once

#include <string>

namespace runnel::testing {

/// LLVM bitcode in which each of x86's matrix instructions calls a function of this process instead. Those do
/// what Intel's manual says of the instruction, so the kernel runs on any x86 chip.
std::string with_plain_instructions(const std::string& bitcode);

}  // namespace runnel::testing
