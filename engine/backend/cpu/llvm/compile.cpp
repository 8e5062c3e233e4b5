#include "engine/backend/cpu/llvm/compile.h"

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

#include "engine/backend/backend.h"
#include "engine/backend/cpu/llvm/emit.h"
#include "engine/support/error.h"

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

std::string run_llvm(const std::string& bitcode, const InstructionSet& isa, LlvmOutput output) {
  llvm::LLVMContext context;
  auto module = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "kernel"), context);
  if (!module) throw CompileError("LLVM cannot read the kernel: " + llvm::toString(module.takeError()));
  // The schedule has already tiled, unrolled and vectorised, so LLVM only tidies up. Its usual pipeline would
  // take most of a trial's time, and could undo the schedule.
  llvm::legacy::PassManager tidying;
  tidying.add(llvm::createPromoteMemoryToRegisterPass());
  tidying.add(llvm::createEarlyCSEPass());
  tidying.add(llvm::createLICMPass());
  tidying.add(llvm::createDeadCodeEliminationPass());
  tidying.run(**module);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (output == LlvmOutput::Ir) {
    stream << **module;
    return std::string(bytes);
  }
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(isa);
  const auto type =
      output == LlvmOutput::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  llvm::legacy::PassManager emitting;
  if (machine->addPassesToEmitFile(emitting, stream, nullptr, type))
    throw CompileError("LLVM cannot write this kind of file");
  emitting.run(**module);
  return std::string(bytes);
}

}  // namespace runnel
