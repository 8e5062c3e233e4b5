#pragma once

#include "engine/target/target.h"

namespace runnel {

/// The program that plays the part of `tool` (cc, ar or ld) for `isa`: this machine's own, or else a cross
/// tool. Throws `InputError` that names the package to install.
std::string tool_for(const InstructionSet& isa, const std::string& tool);

}  // namespace runnel
