#include "tests/plain_instructions.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "engine/support/error.h"
#include "engine/tensor/element.h"

namespace runnel::testing {
namespace {

using enum DataType;

// The made-up rows borrow the names of two intrinsics that no real row has.
constexpr const char* kHalvesIntrinsic = "avx512.vpdpwssds.512";
constexpr const char* kFloatsIntrinsic = "avx512.vpdpbusds.512";

/// The arguments of a call, and last its result.
using Register = std::array<char, 64>;
using Registers = std::array<Register, 4>;

struct Tile {
  size_t rows = 0, bytes = 0;
  std::array<Register, 16> data{};
};

thread_local std::array<Tile, 8> tiles;

template <class Number>
Number number_in(const Register& bits) {
  Number number;
  std::memcpy(static_cast<void*>(&number), bits.data(), sizeof(Number));
  return number;
}

/// Adds to one lane the products of a group from `a` and one from `b`. A group is as wide as the lane.
void add_group(Register& sums, int64_t lane, DataType sum, const Register& a, int64_t a_group,
               DataType a_type, const Register& b, DataType b_type) {
  const int64_t group = size_of(sum) / size_of(a_type);
  Exact total = load_element(sums.data(), lane, sum);
  for (int64_t g = 0; g < group; ++g)
    total += load_element(a.data(), a_group * group + g, a_type) *
             load_element(b.data(), lane * group + g, b_type);
  // 32 bits wrap around, and 16 stop at their ends.
  store_element(sums.data(), lane, sum, sum == Int32 ? wrapped_in(sum, bits_of(total)) : total);
}

void on_tiles(const std::string& name, const Registers& x) {
  if (name == "ldtilecfg") {
    const auto* bytes = number_in<const uint8_t*>(x[0]);
    ensure(bytes[0] == 1, "the palette must be 1");
    for (size_t t = 0; t < tiles.size(); ++t) tiles[t] = {bytes[48 + t], bytes[16 + 2 * t]};
    return;
  }
  if (name == "tilerelease") return tiles.fill({});
  Tile& tile = tiles.at(static_cast<size_t>(x[0][0]));
  ensure(tile.rows >= 1 && tile.rows <= 16 && tile.bytes >= 1 && tile.bytes <= 64,
         "a tile is not configured");
  if (name.starts_with("tile")) {
    for (size_t row = 0; row < tile.rows; ++row) {
      char* memory = number_in<char*>(x[1]) + static_cast<int64_t>(row) * number_in<int64_t>(x[2]);
      std::memcpy(name == "tileloadd64" ? tile.data[row].data() : memory,
                  name == "tileloadd64" ? memory : tile.data[row].data(), tile.bytes);
    }
    return;
  }
  const Tile &a = tiles.at(static_cast<size_t>(x[1][0])), &b = tiles.at(static_cast<size_t>(x[2][0]));
  ensure(a.rows == tile.rows && b.bytes == tile.bytes && a.bytes == 4 * b.rows && &a != &b,
         "the tiles' shapes do not fit");
  const bool floats = name == "tdpbf16ps";
  const auto type = [&](size_t letter) { return floats ? Bfloat16 : name[letter] == 'u' ? Uint8 : Int8; };
  for (size_t row = 0; row < tile.rows; ++row) {
    for (size_t step = 0; step < b.rows; ++step) {
      for (int64_t lane = 0; lane < static_cast<int64_t>(tile.bytes / 4); ++lane)
        add_group(tile.data[row], lane, floats ? Float32 : Int32, a.data[row], static_cast<int64_t>(step),
                  type(4), b.data[step], type(5));
    }
  }
}

void plain_instruction(const std::string* name, Registers* registers) {
  Registers& x = *registers;
  const auto lane_by_lane = [&](DataType sum, DataType a, DataType b, size_t first) {
    x.back() = first == 0 ? Register{} : x[0];
    for (int64_t lane = 0; lane < 64 / size_of(sum); ++lane)
      add_group(x.back(), lane, sum, x[first], lane, a, x[first + 1], b);
  };
  const auto is = [&](const char* part) { return name->find(part) != std::string::npos; };
  if (is(kHalvesIntrinsic)) return lane_by_lane(Float32, Float16, Float16, 1);
  if (is(kFloatsIntrinsic)) return lane_by_lane(Float32, Float32, Float32, 1);
  if (is("vpdpbusd")) return lane_by_lane(Int32, Uint8, Int8, 1);
  if (is("vpdpwssd")) return lane_by_lane(Int32, Int16, Int16, 1);
  if (is("dpbf16ps.512")) return lane_by_lane(Float32, Bfloat16, Bfloat16, 1);
  if (is("pmaddubs") || is("pmadd.ub")) return lane_by_lane(Int16, Uint8, Int8, 0);
  if (is("pmadd")) return lane_by_lane(Int32, Int16, Int16, 0);
  on_tiles(*name, x);
}

void replace_call(llvm::CallInst& call, const std::string& name, llvm::Value* registers) {
  llvm::IRBuilder<> b(&call);
  const auto place = [&](size_t number) {
    return b.CreateConstGEP1_64(b.getInt8Ty(), registers, number * sizeof(Register));
  };
  const auto address = [&](auto* pointer) {
    return b.CreateIntToPtr(b.getInt64(reinterpret_cast<uint64_t>(pointer)), b.getPtrTy());
  };
  for (unsigned at = 0; at < call.arg_size(); ++at)
    b.CreateAlignedStore(call.getArgOperand(at), place(at), llvm::Align(1));
  b.CreateCall(llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy()}, false),
               address(&plain_instruction), {address(&name), registers});
  if (!call.getType()->isVoidTy())
    call.replaceAllUsesWith(b.CreateAlignedLoad(call.getType(), place(3), llvm::Align(1)));
  call.eraseFromParent();
}

}  // namespace

std::vector<MatrixInstruction> made_up_rows() {
  const auto row = [](const char* name, DataType type, int group, const char* intrinsic) {
    return MatrixInstruction{.name = name,
                             .isa = "avx512",
                             .extension = name,
                             .x = type,
                             .w = type,
                             .sum = Float32,
                             .rows = 1,
                             .steps = 1,
                             .group = group,
                             .fragment = Fragment::Lanes,
                             .cost = 0.5,
                             .intrinsic = std::string("x86.") + intrinsic};
  };
  return {row("made_up_halves", Float16, 2, kHalvesIntrinsic),
          row("made_up_floats", Float32, 1, kFloatsIntrinsic)};
}

std::string with_plain_instructions(const std::string& bitcode) {
  constexpr std::string_view kPrefix = "llvm.x86.";
  static std::set<std::string> names;
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module =
      llvm::cantFail(llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "kernel"), context));
  for (llvm::Function& function : *module) {
    if (function.isDeclaration()) continue;
    function.removeFnAttr("target-features");
    llvm::IRBuilder<> b(&function.front(), function.front().begin());
    llvm::Value* registers = b.CreateAlloca(b.getInt8Ty(), b.getInt64(sizeof(Registers)));
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (callee != nullptr && callee->getName().starts_with(kPrefix))
        replace_call(*call, *names.emplace(callee->getName().substr(kPrefix.size())).first, registers);
    }
  }
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(*module, stream);
  return bytes;
}

}  // namespace runnel::testing
