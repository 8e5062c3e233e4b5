#include "engine/codegen/llvm/compile.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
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
#include "engine/codegen/toolchain.h"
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
  Compilation(const std::string& bitcode, const InstructionSet& isa) : machine_(make_machine(isa)) {
    auto parsed = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "kernel"), context_);
    if (!parsed) throw CompileError("LLVM cannot read the kernel: " + llvm::toString(parsed.takeError()));
    module_ = std::move(*parsed);

    llvm::legacy::PassManager passes;
    passes.add(llvm::createPromoteMemoryToRegisterPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createLICMPass());
    passes.add(llvm::createDeadCodeEliminationPass());
    passes.run(*module_);
  }

  std::string ir() const {
    std::string text;
    llvm::raw_string_ostream(text) << *module_;
    return text;
  }

  std::string machine_code(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    if (machine_->addPassesToEmitFile(passes, stream, nullptr, type)) {
      throw CompileError("LLVM cannot write this kind of file");
    }
    passes.run(*module_);
    return std::string(bytes);
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace

std::string why_cpu_cannot_compile() { return {}; }

std::string cpu_bitcode(std::span<const LoopNest> nests, const InstructionSet& isa) {
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  module.setTargetTriple(isa.triple);
  module.setDataLayout(make_machine(isa)->createDataLayout());
  for (const LoopNest& nest : nests) llvm_codegen::emit_nest(nest, module);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (llvm::verifyModule(module, &stream)) internal_error("invalid LLVM IR: " + text);
  // Unlike `WriteBitcodeToFile`, this spares the symbol table, which only a linker reads.
  llvm::SmallString<0> bytes;
  llvm::BitcodeWriter writer(bytes);
  writer.writeModule(module);
  writer.writeStrtab();
  return std::string(bytes);
}

// These go through bitcode too, so that what is shown and exported is the code that was timed.
std::string cpu_ir(const LoopNest& nest, const InstructionSet& isa) {
  return Compilation(cpu_bitcode({&nest, 1}, isa), isa).ir();
}

std::string cpu_assembly(std::span<const LoopNest> nests, const InstructionSet& isa) {
  return Compilation(cpu_bitcode(nests, isa), isa).machine_code(llvm::CodeGenFileType::AssemblyFile);
}

std::string cpu_object(const std::string& bitcode, const InstructionSet& isa) {
  return Compilation(bitcode, isa).machine_code(llvm::CodeGenFileType::ObjectFile);
}

std::string cpu_shared_object(const std::string& bitcode, const InstructionSet& isa) {
  const MemoryFile input(cpu_object(bitcode, isa));
  const MemoryFile output;
  const std::string linker = tool_for(isa, "ld");
  try {
    run_tool({linker, "-shared", "--no-undefined", "-o", output.path(), input.path()});
  } catch (const ToolFailure& failure) {
    throw CompileError(failure.what());
  }
  return read_file(output.path());
}

}  // namespace runnel
