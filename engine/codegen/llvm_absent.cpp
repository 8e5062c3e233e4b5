// Takes the place of llvm/ in the headless build.

#include "engine/codegen/llvm/compile.h"
#include "engine/support/error.h"

namespace runnel {

std::string why_cpu_cannot_compile() {
  return "this headless build has no CPU target; `runnel devices` says whether a GPU is usable";
}

std::string cpu_ir(const LoopNest&, const InstructionSet&) { throw InputError(why_cpu_cannot_compile()); }
std::string cpu_assembly(std::span<const LoopNest>, const InstructionSet&) {
  throw InputError(why_cpu_cannot_compile());
}
std::string cpu_object(const std::string&, const InstructionSet&) {
  throw InputError(why_cpu_cannot_compile());
}
std::string cpu_bitcode(std::span<const LoopNest>, const InstructionSet&) {
  throw InputError(why_cpu_cannot_compile());
}
std::string cpu_shared_object(const std::string&, const InstructionSet&) {
  throw InputError(why_cpu_cannot_compile());
}

}  // namespace runnel
