#include <fmt/format.h>

#include "engine/backend/cpu/llvm/compile.h"
#include "engine/backend/cpu/rules.h"
#include "engine/support/process.h"

namespace runnel::cpu {
namespace {

/// Empty for this machine's own architecture, and otherwise such as "aarch64-linux-gnu".
std::string cross_prefix(const InstructionSet& isa) {
  const auto is_native = [&](const InstructionSet& other) {
    return other.runs_here && other.triple == isa.triple;
  };
  return std::ranges::any_of(instruction_sets(), is_native)
             ? ""
             : isa.triple.substr(0, isa.triple.find('-')) + "-linux-gnu";
}

/// The program that plays the part of `tool` (cc or ar) for `isa`: this machine's own, or else a cross
/// tool. Throws `InputError` that names the package to install.
std::string tool_for(const InstructionSet& isa, const std::string& tool) {
  const std::string prefix = cross_prefix(isa);
  std::string program = prefix.empty() ? tool : prefix + "-" + (tool == "cc" ? "gcc" : tool);
  if (is_installed(program)) return program;
  std::string package = (tool == "cc" ? "gcc" : "binutils") + (prefix.empty() ? "" : "-" + prefix);
  std::ranges::replace(package, '_', '-');
  throw InputError(fmt::format("{} code needs the program '{}', which is not in PATH; Debian has it in {}",
                               isa.name, program, package));
}

std::string why_cannot_compile(const Target& /*target*/) { return why_cpu_cannot_compile(); }

std::string bitcode(std::span<const LoopNest> nests, const Target& target) {
  return cpu_bitcode(nests, target.isa());
}

template <LlvmOutput Output>
Code listing(const LoopNest& nest, const Target& target) {
  return cpu_code(nest, target.isa(), Output);
}

Binary machine_code(const std::string& input, const Target& target) {
  return {link_kernel(run_llvm(input, target.isa(), LlvmOutput::Object))};
}

LibraryCode library_code(std::span<const LoopNest> nests, const Target& target) {
  const InstructionSet& isa = target.isa();
  std::set<const CpuExtension*> needed;
  for (const LoopNest& nest : nests) {
    for (const Region& region : nest.compute) {
      for (const MatrixInstruction* instruction : instructions_in(region.body))
        needed.insert(extension_of(*instruction));
    }
  }
  needed.erase(nullptr);
  LibraryCode code{.file = "kernels.s",
                   .source = run_llvm(bitcode(nests, target), isa, LlvmOutput::Assembly),
                   .compiler = tool_for(isa, "cc"),
                   .archiver = tool_for(isa, "ar"),
                   .needs = isa.name,
                   .runs_here = isa.test_in_c};
  for (const CpuExtension* extension : needed) {
    code.needs += " with " + extension->name;
    code.runs_here += " && (" + extension->test_in_c + ")";
    // Arm's assembler takes only the instructions that it has been told of.
    if (isa.triple.starts_with("aarch64"))
      code.source.insert(0, "\t.arch_extension " + extension->name + "\n");
  }
  return code;
}

}  // namespace
}  // namespace runnel::cpu

runnel::Backend runnel::cpu_backend() {
  using namespace cpu;
  return {.rules = {sketch_rule},
          .model = device_model(),
          .networks = Pretraining::Cpu,
          .passes = cpu_passes(),
          .listings = {{"LLVM IR", listing<LlvmOutput::Ir>}, {"Assembly", listing<LlvmOutput::Assembly>}},
          .why_cannot_compile = why_cannot_compile,
          .compiler_input = bitcode,
          .run_compiler = machine_code,
          .library_code = library_code,
          .locate_instructions = locate_cpu_instructions};
}
