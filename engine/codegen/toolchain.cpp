#include "engine/codegen/toolchain.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/support/process.h"
#include "engine/target/host_cpu.h"

namespace runnel {

std::string tool_for(const InstructionSet& isa, const std::string& tool) {
  const auto native =
      std::ranges::find(instruction_sets(), host_instruction_sets().front(), &InstructionSet::name);
  const std::string prefix =
      isa.triple == native->triple ? "" : isa.triple.substr(0, isa.triple.find('-')) + "-linux-gnu";
  std::string program = prefix.empty() ? tool : prefix + "-" + (tool == "cc" ? "gcc" : tool);
  if (is_installed(program)) return program;
  std::string package = (tool == "cc" ? "gcc" : "binutils") + (prefix.empty() ? "" : "-" + prefix);
  std::ranges::replace(package, '_', '-');
  throw InputError(fmt::format("{} code needs the program '{}', which is not in PATH; Debian has it in {}",
                               isa.name, program, package));
}

}  // namespace runnel
