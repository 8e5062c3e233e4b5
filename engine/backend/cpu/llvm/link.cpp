#include <fmt/format.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/Object/ObjectFile.h>

#include <deque>

#include "engine/backend/backend.h"
#include "engine/backend/cpu/llvm/compile.h"

namespace runnel {
namespace {

/// Holds an object's sections while LLVM patches them, and gives each a place in one block.
class SectionBlock final : public llvm::RuntimeDyld::MemoryManager, public llvm::LegacyJITSymbolResolver {
 public:
  struct Section {
    size_t offset;
    std::vector<uint8_t> bytes;
  };

  std::deque<Section> sections;
  size_t size = 0;

  uint8_t* allocateCodeSection(uintptr_t bytes, unsigned alignment, unsigned, llvm::StringRef) override {
    Section& section = sections.emplace_back(
        Section{llvm::alignTo(size, std::max(alignment, 1U)), std::vector<uint8_t>(bytes)});
    size = section.offset + bytes;
    return section.bytes.data();
  }
  uint8_t* allocateDataSection(uintptr_t bytes, unsigned alignment, unsigned id, llvm::StringRef name,
                               bool) override {
    return allocateCodeSection(bytes, alignment, id, name);
  }
  void registerEHFrames(uint8_t*, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string*) override { return false; }
  llvm::JITSymbol findSymbol(const std::string&) override { return nullptr; }
  llvm::JITSymbol findSymbolInLogicalDylib(const std::string&) override { return nullptr; }
};

std::string linked_at(uint64_t address, const llvm::object::ObjectFile& object) {
  SectionBlock block;
  llvm::RuntimeDyld linker(block, block);
  linker.loadObject(object);
  for (const auto& [offset, bytes] : block.sections) linker.mapSectionAddress(bytes.data(), address + offset);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError()) throw CompileError("cannot link the kernel: " + linker.getErrorString().str());
  std::string code(block.size + 1, '\0');
  for (const auto& [offset, bytes] : block.sections) std::ranges::copy(bytes, &code[offset]);
  for (const auto& [name, symbol] : linker.getSymbolTable()) {
    if (symbol.getFlags().isExported())
      code += fmt::format("{} {}\n", name.str(), symbol.getAddress() - address);
  }
  return code;
}

}  // namespace

std::string link_kernel(const std::string& object) {
  auto file = llvm::object::ObjectFile::createObjectFile({object, "kernel"});
  if (!file) throw CompileError("LLVM cannot read the kernel: " + llvm::toString(file.takeError()));
  for (const llvm::object::SymbolRef& symbol : (*file)->symbols()) {
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0)
      throw CompileError(fmt::format("the kernel calls '{}'", llvm::cantFail(symbol.getName()).str()));
  }
  // Code that refers to itself by distances alone comes out the same on any page.
  constexpr uint64_t kPageBytes = 4096;
  std::string code = linked_at(kPageBytes, **file);
  if (code != linked_at(2 * kPageBytes, **file)) throw CompileError("the kernel depends on its address");
  return code;
}

}  // namespace runnel
