#include "engine/backend/cpu/llvm/compile.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/FormattedStream.h>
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
    // Naming no others keeps them out of a static link.
    for (const auto initialize :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
          LLVMInitializeX86AsmPrinter, LLVMInitializeX86AsmParser, LLVMInitializeAArch64TargetInfo,
          LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter,
          LLVMInitializeAArch64AsmParser})
      initialize();
  });
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(isa.triple, problem);
  if (target == nullptr) throw SystemError("LLVM cannot compile for " + isa.name + ": " + problem);
  // A listing's debug information brings notes on the stack frame, and no instruction moves across those. So
  // all code has them, or the listing would show another order than the kernel that runs.
  llvm::TargetOptions options;
  options.ForceDwarfFrameSection = true;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(isa.triple, isa.llvm_cpu, "", options, llvm::Reloc::PIC_));
}

/// Takes the debug information out of a module, and prints each instruction's line before it, as assembly has
/// it.
class LineWriter : public llvm::AssemblyAnnotationWriter {
 public:
  explicit LineWriter(llvm::Module& module) {
    for (const llvm::Function& function : module) {
      for (const llvm::Instruction& instruction : llvm::instructions(function))
        lines_[&instruction] = instruction.getDebugLoc() ? instruction.getDebugLoc().getLine() : 0;
    }
    has_lines_ = llvm::StripDebugInfo(module);
    if (has_lines_) module.getModuleFlagsMetadata()->eraseFromParent();
  }

  void emitInstructionAnnot(const llvm::Instruction* instruction,
                            llvm::formatted_raw_ostream& stream) override {
    if (has_lines_) stream << "\t.loc\t1 " << lines_.at(instruction) << "\n";
  }

 private:
  std::map<const llvm::Instruction*, unsigned> lines_;
  bool has_lines_ = false;
};

/// All that debug information adds to IR or assembly.
bool is_llvm_directive(std::string_view line, int& number) {
  if (line.starts_with("\t.loc\t")) number = number_after(line, ".loc\t1");
  const std::array starts{"\t.loc\t",           "\t.cfi_",     "\t.file\t1", ".Ltmp", ".Lfunc_begin",
                          "\t.section\t.debug", ".Lline_table"};
  return std::ranges::any_of(starts, [&](const char* start) { return line.starts_with(start); });
}

std::string bitcode_of(std::span<const LoopNest> nests, const InstructionSet& isa, const Places* places) {
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  module.setTargetTriple(isa.triple);
  module.setDataLayout(make_machine(isa)->createDataLayout());
  for (const LoopNest& nest : nests) llvm_codegen::emit_nest(nest, isa, module, places);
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

}  // namespace

std::string why_cpu_cannot_compile() { return {}; }

std::string cpu_bitcode(std::span<const LoopNest> nests, const InstructionSet& isa) {
  return bitcode_of(nests, isa, nullptr);
}

Code cpu_code(const LoopNest& nest, const InstructionSet& isa, LlvmOutput output) {
  const Places places(nest);
  return read_directives(run_llvm(bitcode_of({&nest, 1}, isa, &places), isa, output), places.all(),
                         is_llvm_directive);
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
    LineWriter lines(**module);
    (*module)->print(stream, &lines);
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
