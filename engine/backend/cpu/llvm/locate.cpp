// A listing is compiled apart from the kernel that runs, since it needs debug information. Walking the two
// side by side gives each line its address, and shows that they are the same code.

#include <fmt/format.h>
#include <llvm-c/Disassembler.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>
#include <sstream>

#include "engine/backend/backend.h"
#include "engine/backend/cpu/llvm/compile.h"
#include "engine/runtime/cpu_code.h"
#include "engine/support/error.h"
#include "engine/target/matrix_instructions.h"

namespace runnel {
namespace {

/// Empty if the line is a label, a directive or a comment. A word such as `{vex}` only picks an encoding.
std::string mnemonic_in(const std::string& line) {
  std::istringstream words(line);
  std::string word;
  while (words >> word && word.starts_with('{')) continue;
  return line.starts_with('\t') && !word.empty() && word[0] >= 'a' && word[0] <= 'z' ? word : "";
}

/// Reads a kernel's instructions one after another.
class Disassembler {
 public:
  Disassembler(const std::string& binary, const Target& target) : bytes_(binary.begin(), binary.end()) {
    static std::once_flag registered;
    std::call_once(registered, [] {
      LLVMInitializeX86Disassembler();
      LLVMInitializeAArch64Disassembler();
    });
    std::string features;
    for (const MatrixInstruction* instruction : matrix_instructions_of(target)) {
      if (const CpuExtension* extension = extension_of(*instruction))
        features += extension->llvm_features + ",";
    }
    const InstructionSet& isa = target.isa();
    context_.reset(LLVMCreateDisasmCPUFeatures(isa.triple.c_str(), isa.llvm_cpu.c_str(), features.c_str(),
                                               nullptr, 0, nullptr, nullptr));
    if (!context_) throw SystemError("LLVM cannot read the instructions of " + isa.name);
  }

  size_t offset() const { return offset_; }
  void go_to(size_t offset) { offset_ = offset; }

  /// The next one's mnemonic; empty if the bytes are no instruction.
  std::string read() {
    std::array<char, 256> text{};
    const size_t length = LLVMDisasmInstruction(context_.get(), bytes_.data() + offset_,
                                                bytes_.size() - offset_, offset_, text.data(), text.size());
    offset_ += length;
    return length > 0 ? mnemonic_in(text.data()) : "";
  }

 private:
  std::vector<uint8_t> bytes_;
  std::unique_ptr<void, void (*)(LLVMDisasmContextRef)> context_{nullptr, LLVMDisasmDispose};
  size_t offset_ = 0;
};

}  // namespace

std::map<int64_t, int> locate_cpu_instructions(const KernelImage& image, const Code& assembly,
                                               const Target& target) {
  const std::map<std::string, size_t> functions = functions_in(image.binary);
  const auto origin = static_cast<int64_t>(functions.at(image.compute.front().symbol));
  Disassembler machine(image.binary, target);
  std::map<int64_t, int> lines;
  std::istringstream listing(assembly.text);
  std::string line;
  for (int number = 0; std::getline(listing, line); ++number) {
    if (const auto starts = functions.find(line.substr(0, line.find(':'))); starts != functions.end())
      machine.go_to(starts->second);
    const std::string listed = mnemonic_in(line);
    // The padding before a loop is not listed, and counts for the instruction after it.
    for (std::string found; found != listed;) {
      lines[static_cast<int64_t>(machine.offset()) - origin] = number;
      found = machine.read();
      if (found != listed && !found.starts_with("nop")) {
        throw CompileError(fmt::format("line {} of the listing has '{}' where the kernel has '{}'",
                                       number + 1, listed, found));
      }
    }
  }
  return lines;
}

}  // namespace runnel
