// Takes the place of llvm/ in the headless build.

#include "engine/backend/cpu/llvm/compile.h"
#include "engine/support/error.h"

namespace runnel {

std::string why_cpu_cannot_compile() {
  return "this headless build has no CPU target; `runnel devices` says whether a GPU is usable";
}

std::string cpu_bitcode(std::span<const LoopNest>, const InstructionSet&) {
  throw InputError(why_cpu_cannot_compile());
}

std::string run_llvm(const std::string&, const InstructionSet&, LlvmOutput) {
  throw InputError(why_cpu_cannot_compile());
}

std::string link_kernel(const std::string&) { throw InputError(why_cpu_cannot_compile()); }

Code cpu_code(const LoopNest&, const InstructionSet&, LlvmOutput) {
  throw InputError(why_cpu_cannot_compile());
}

std::map<int64_t, int> locate_cpu_instructions(const KernelImage&, const Code&, const Target&) {
  throw InputError(why_cpu_cannot_compile());
}

}  // namespace runnel
