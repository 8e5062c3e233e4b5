#pragma once

#include <string>

namespace runnel::cuda_codegen {

/// The definitions of the helpers that `kernels` calls, and of no others.
std::string prelude_for(const std::string& kernels);

}  // namespace runnel::cuda_codegen
