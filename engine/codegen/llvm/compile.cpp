#include "engine/codegen/llvm/compile.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <mutex>

#include "engine/codegen/codegen.h"
#include "engine/codegen/llvm/emit.h"
#include "engine/support/error.h"
#include "engine/support/process.h"

namespace runnel {
namespace {

std::unique_ptr<llvm::TargetMachine> make_machine(const InstructionSet& isa) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(isa.triple, problem);
  if (target == nullptr) throw SystemError("LLVM cannot compile for " + isa.name + ": " + problem);
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(isa.triple, isa.llvm_cpu, "", {}, llvm::Reloc::PIC_));
}

/// The module of some nests. Their schedules have already tiled, unrolled and vectorised them, so LLVM only
/// tidies up: its usual pipeline would take most of a trial's time and could undo the schedule.
class Compilation {
 public:
  Compilation(std::span<const LoopNest> nests, const InstructionSet& isa)
      : machine_(make_machine(isa)), module_("kernel", context_) {
    module_.setTargetTriple(isa.triple);
    module_.setDataLayout(machine_->createDataLayout());
    for (const LoopNest& nest : nests) llvm_codegen::emit_nest(nest, module_);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module_, &stream)) internal_error("invalid LLVM IR: " + problems);

    llvm::legacy::PassManager passes;
    passes.add(llvm::createPromoteMemoryToRegisterPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createLICMPass());
    passes.add(llvm::createDeadCodeEliminationPass());
    passes.run(module_);
  }

  std::string ir() const {
    std::string text;
    llvm::raw_string_ostream(text) << module_;
    return text;
  }

  std::string machine_code(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    if (machine_->addPassesToEmitFile(passes, stream, nullptr, type)) {
      throw CompileError("LLVM cannot write this kind of file");
    }
    passes.run(module_);
    return std::string(bytes);
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
};

}  // namespace

std::string why_cpu_cannot_compile() { return {}; }

std::string cpu_ir(const LoopNest& nest, const InstructionSet& isa) {
  return Compilation({&nest, 1}, isa).ir();
}

std::string cpu_assembly(std::span<const LoopNest> nests, const InstructionSet& isa) {
  return Compilation(nests, isa).machine_code(llvm::CodeGenFileType::AssemblyFile);
}

std::string cpu_object(const LoopNest& nest, const InstructionSet& isa) {
  return Compilation({&nest, 1}, isa).machine_code(llvm::CodeGenFileType::ObjectFile);
}

std::string link_shared_object(const std::string& object) {
  const MemoryFile input(object);
  const MemoryFile output;
  run_tool({"ld", "-shared", "--no-undefined", "-o", output.path(), input.path()});
  return read_file(output.path());
}

}  // namespace runnel
