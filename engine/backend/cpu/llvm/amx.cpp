// AMX has eight tile registers. The first four hold sums, the next two rows of the input, and the last two
// weights.

#include <algorithm>

#include "engine/backend/cpu/llvm/conversions.h"
#include "engine/backend/cpu/llvm/matrix.h"
#include "engine/support/error.h"

namespace runnel::llvm_codegen {
namespace {

constexpr size_t kSumTiles = 4;
constexpr int64_t kTileRowBytes = 64;

}  // namespace

// The configuration has a palette of 1, then from byte 16 the bytes in a row of each tile, and from byte 48
// its rows.
void MatrixEmitter::configure_tiles() {
  ensure(sums_->size().integer() <= int64_t{kSumTiles} * rows_ * lanes_,
         "AMX has too few registers for a tile");
  std::array<uint8_t, 64> bytes{1};
  for (size_t tile = 0; tile < kSumTiles + 4; ++tile) {
    const bool is_input = tile / 2 == kSumTiles / 2, is_weights = tile >= kSumTiles + 2;
    bytes[16 + 2 * tile] = static_cast<uint8_t>(is_input ? 4 * steps_ : kTileRowBytes);
    bytes[48 + tile] = static_cast<uint8_t>(is_weights ? steps_ : rows_);
  }
  llvm::Constant* data = llvm::ConstantDataArray::get(builder_.getContext(), llvm::ArrayRef<uint8_t>(bytes));
  call("x86.ldtilecfg", {new llvm::GlobalVariable(*builder_.GetInsertBlock()->getModule(), data->getType(),
                                                  true, llvm::GlobalValue::PrivateLinkage, data, "tiles")});
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* memory =
      llvm::IRBuilder<>(&entry, entry.begin())
          .CreateAlloca(builder_.getInt8Ty(), builder_.getInt64(kSumTiles * rows_ * kTileRowBytes),
                        "tile_sums");
  memory->setAlignment(llvm::Align(kTileRowBytes));
  tile_memory_ = memory;
}

/// Vectors reach a tile register only through memory.
void MatrixEmitter::move_tile(int64_t offset, bool into_tile) {
  llvm::Type* element = llvm_type(builder_.getContext(), sums_->type);
  const auto address = [&](int64_t at) {
    return builder_.CreateConstGEP1_64(element, tile_memory_, static_cast<uint64_t>(at));
  };
  const std::vector<llvm::Value*> arguments{builder_.getInt8(static_cast<uint8_t>(offset / (rows_ * lanes_))),
                                            address(offset), builder_.getInt64(kTileRowBytes)};
  if (!into_tile) call("x86.tilestored64", arguments);
  for (int64_t at = offset; at < offset + rows_ * lanes_; at += lanes_) {
    if (into_tile) builder_.CreateStore(sums_at(at), address(at));
    if (!into_tile)
      set_sums(at, builder_.CreateLoad(llvm::FixedVectorType::get(element, static_cast<unsigned>(lanes_)),
                                       address(at)));
  }
  if (into_tile) call("x86.tileloadd64", arguments);
  loaded_ = {};
}

/// Loads an operand unless one of its two registers holds it already, and gives that register's number.
llvm::Value* MatrixEmitter::operand_tile(size_t side, const Access& element, int64_t stride) {
  const Index offset = memory_.offset_of(element);
  const TileContent content{builder_.GetInsertBlock(), offset.terms, offset.constant};
  const auto number = [&](size_t own) {
    return builder_.getInt8(static_cast<uint8_t>(kSumTiles + 2 * side + own));
  };
  if (const auto* held = std::ranges::find(loaded_[side], content); held != loaded_[side].end())
    return number(static_cast<size_t>(held - loaded_[side].begin()));
  const size_t own = last_loaded_[side] ^= 1U;
  loaded_[side][own] = content;
  call("x86.tileloadd64", {number(own), memory_.address_of(element.tensor, offset),
                           builder_.getInt64(static_cast<uint64_t>(stride))});
  return number(own);
}

void MatrixEmitter::update_tile(int64_t offset, const Access& x, const Access& w) {
  const int64_t row_bytes =
      (offset_in_row(x, 1).constant - offset_in_row(x, 0).constant) * size_of(instruction_->x);
  llvm::Value* rows = operand_tile(0, x, row_bytes);
  llvm::Value* weights = operand_tile(1, w, kTileRowBytes);
  call(instruction_->intrinsic,
       {builder_.getInt8(static_cast<uint8_t>(offset / (rows_ * lanes_))), rows, weights});
}

}  // namespace runnel::llvm_codegen
