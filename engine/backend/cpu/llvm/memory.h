#pragma once

#include "engine/backend/cpu/llvm/strided_stores.h"
#include "engine/loops/nest.h"

namespace runnel::llvm_codegen {

/// Loads and stores of one region: contiguous, broadcast, strided or gathered, under the vector loop's
/// tail mask and the access's bounds checks. Register buffers become variables.
class MemoryEmitter {
 public:
  /// The builder must be at the start of the region's function.
  MemoryEmitter(llvm::IRBuilder<>& builder, IndexEmitter& indices, const LoopNest& nest,
                const Region& region);

  /// The lanes that the vector loop runs, as a vector of i1; null for all.
  void set_mask(llvm::Value* mask) { mask_ = mask; }
  llvm::Value* mask() const { return mask_; }

  /// Whether all lanes name the same element.
  bool is_uniform(const Access& access);
  /// A number of the buffer's type if the access is uniform, else a vector.
  llvm::Value* load(const Access& access);

  void store(const Access& access, llvm::Value* value);
  int64_t elements_in_line(const std::string& buffer) const {
    return 64 / size_of(nest_.buffer(buffer).type);
  }
  /// Asks for one line.
  void prefetch(const std::string& buffer, const Formula& offset);
  // A matrix instruction reads memory in its own way.
  Index offset_of(const Access& access);
  llvm::Value* address_of(const std::string& buffer, const Index& offset);
  llvm::Value* register_slot(const std::string& buffer, const Index& offset, llvm::Type* type);

  /// Strided stores wait for their neighbours in the tile. This must follow the tile.
  void finish_stores() { strided_.flush(); }

 private:
  /// Whether the indices are inside the buffer: one part that all lanes share, and one for each lane.
  struct Inside {
    llvm::Value* uniform = nullptr;
    llvm::Value* by_lane = nullptr;
  };

  Inside check_bounds(const Access& access);
  llvm::Value* both(llvm::Value* a, llvm::Value* b);
  llvm::Type* type_for(const Access& access, const Index& offset);

  /// Where a register or an element of doubles lies, or else null. Both have room for whole vectors.
  llvm::Value* unmasked_address(const Access& access, const Index& offset);

  llvm::Value* fill_address(llvm::Constant* value);
  /// How many lanes the vector loop runs, if that is known.
  std::optional<unsigned> running_lanes() const;
  void store_first_lanes(llvm::Value* value, const std::string& buffer, Index offset, unsigned count);
  llvm::Value* masked_load(llvm::Value* address, llvm::Value* mask, llvm::Constant* fill);
  llvm::Value* load_every_other(llvm::Value* address, llvm::Value* mask, llvm::Constant* fill);

  llvm::IRBuilder<>& builder_;
  IndexEmitter& indices_;
  const LoopNest& nest_;
  StridedStores strided_;
  std::map<std::string, llvm::Value*> bases_;
  std::map<std::pair<std::string, int64_t>, llvm::Value*> registers_;
  std::map<llvm::Constant*, llvm::Value*> fills_;
  std::vector<std::pair<Access, Formula>> offsets_;
  llvm::Value* mask_ = nullptr;
  llvm::Value* opaque_zero_ = nullptr;
};

}  // namespace runnel::llvm_codegen
