#include "engine/backend/cpu/llvm/memory.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <bit>
#include <numeric>

#include "engine/backend/cpu/llvm/conversions.h"
#include "engine/backend/layout.h"
#include "engine/support/error.h"

namespace runnel::llvm_codegen {
namespace {

llvm::Align alignment_of(const llvm::Type* type) {
  return llvm::Align(std::min(type->getScalarSizeInBits() / 8, 4U));
}

bool is_all_true(const llvm::Value* condition) {
  const auto* known = llvm::dyn_cast_or_null<llvm::Constant>(condition);
  return known != nullptr && known->isAllOnesValue();
}

bool is_all_false(const llvm::Value* condition) {
  const auto* known = llvm::dyn_cast_or_null<llvm::Constant>(condition);
  return known != nullptr && known->isNullValue();
}

}  // namespace

MemoryEmitter::MemoryEmitter(llvm::IRBuilder<>& builder, IndexEmitter& indices, const LoopNest& nest,
                             const Region& region)
    : builder_(builder), indices_(indices), nest_(nest), strided_(builder, indices) {
  const llvm::Function* function = builder.GetInsertBlock()->getParent();
  const std::set<std::string> used = buffers_used(region.body);
  const std::vector<Buffer> parameters = parameters_of(nest);
  for (size_t p = 0; p < parameters.size(); ++p) {
    if (!used.contains(parameters[p].name)) continue;
    llvm::Value* entry = builder.CreateConstGEP1_64(builder.getPtrTy(), function->getArg(0), p);
    bases_[parameters[p].name] = builder.CreateLoad(builder.getPtrTy(), entry, parameters[p].name);
  }
  for (size_t p = parameters.size(); const auto& [name, range] : nest.sizes) {
    llvm::Value* entry = builder.CreateConstGEP1_64(builder.getPtrTy(), function->getArg(0), p++);
    indices.bind(size_key(name), indices.variable(builder.CreateLoad(builder.getInt64Ty(), entry, "size")));
  }
  auto* identity = llvm::InlineAsm::get(
      llvm::FunctionType::get(builder.getInt32Ty(), {builder.getInt32Ty()}, false), "", "=r,0", false);
  opaque_zero_ = builder.CreateCall(identity, {builder.getInt32(0)}, "zero");
  for (const auto& [name, offset] : scratch_layout(nest).offsets) {
    bases_[name] = builder.CreateConstGEP1_64(builder.getFloatTy(), function->getArg(2),
                                              static_cast<uint64_t>(offset), name);
  }
}

// An unrolled tile asks for the same few accesses many times over.
Index MemoryEmitter::offset_of(const Access& access) {
  auto known = std::ranges::find(offsets_, access, &std::pair<Access, Formula>::first);
  if (known == offsets_.end()) known = offsets_.emplace(known, access, nest_.offset_of(access));
  return indices_.evaluate(known->second);
}

bool MemoryEmitter::is_uniform(const Access& access) { return offset_of(access).is_uniform(); }

llvm::Value* MemoryEmitter::both(llvm::Value* a, llvm::Value* b) {
  if (is_all_true(b)) b = nullptr;
  if (is_all_false(a) || is_all_false(b)) return is_all_false(a) ? a : b;
  if (a == nullptr || b == nullptr) return a == nullptr ? b : a;
  return builder_.CreateAnd(a, b);
}

// Compared without sign, a negative index is a huge one.
MemoryEmitter::Inside MemoryEmitter::check_bounds(const Access& access) {
  Inside inside;
  for (size_t d = 0; d < access.indices.size(); ++d) {
    if (!access.is_checked(d)) continue;
    const Index index = indices_.evaluate(access.indices[d]);
    const Index size = indices_.evaluate(nest_.buffer(access.tensor).shape[d]);
    if (index.is_uniform()) {
      inside.uniform =
          both(inside.uniform, builder_.CreateICmpULT(indices_.scalar(index), indices_.scalar(size)));
    } else {
      inside.by_lane =
          both(inside.by_lane, builder_.CreateICmpULT(indices_.vector(index), indices_.vector(size)));
    }
  }
  return inside;
}

llvm::Value* MemoryEmitter::address_of(const std::string& buffer, const Index& offset) {
  return indices_.address(llvm_type(builder_.getContext(), nest_.buffer(buffer).type), bases_.at(buffer),
                          offset);
}

llvm::Type* MemoryEmitter::type_for(const Access& access, const Index& offset) {
  llvm::Type* element = llvm_type(builder_.getContext(), nest_.buffer(access.tensor).type);
  return offset.is_uniform() ? element : llvm::FixedVectorType::get(element, indices_.lanes());
}

llvm::Value* MemoryEmitter::unmasked_address(const Access& access, const Index& offset) {
  const Buffer& buffer = nest_.buffer(access.tensor);
  if (buffer.scope == Scope::Register) return register_slot(access.tensor, offset, type_for(access, offset));
  if (buffer.type != DataType::Float64) return nullptr;
  ensure(offset.irregular == nullptr && offset.lane_step <= 1, "doubles are read in whole vectors only");
  return address_of(access.tensor, offset);
}

llvm::Value* MemoryEmitter::register_slot(const std::string& buffer, const Index& offset, llvm::Type* type) {
  ensure(offset.terms.empty() && offset.irregular == nullptr, "a register is indexed at run time");
  llvm::Value*& slot = registers_[{buffer, offset.constant}];
  if (slot == nullptr) {
    llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, buffer);
  }
  return slot;
}

llvm::Value* MemoryEmitter::fill_address(llvm::Constant* value) {
  llvm::Type* type = value->getType();
  llvm::Value*& address = fills_[value];
  if (address == nullptr) {
    address = new llvm::GlobalVariable(*builder_.GetInsertBlock()->getModule(), type, true,
                                       llvm::GlobalValue::PrivateLinkage, value, "padding");
  }
  return address;
}

// Given a mask with lanes that it knows to be off and others that nothing uses, LLVM 19's x86 back end can
// emit a plain load of them all. So it is kept from knowing any.
llvm::Value* MemoryEmitter::masked_load(llvm::Value* address, llvm::Value* mask, llvm::Constant* fill) {
  llvm::Type* type = fill->getType();
  // Narrow elements are loaded one by one on most chips, and there a known mask saves the tests.
  if (type->getScalarSizeInBits() >= 32 || indices_.lanes() > 8) {
    llvm::Value* bits = builder_.CreateSExt(mask, type->getWithNewType(builder_.getInt32Ty()));
    const llvm::ElementCount lanes = llvm::cast<llvm::VectorType>(type)->getElementCount();
    mask = builder_.CreateIsNeg(builder_.CreateXor(bits, builder_.CreateVectorSplat(lanes, opaque_zero_)));
  }
  return builder_.CreateMaskedLoad(type, address, alignment_of(type), mask, fill);
}

// The last odd element may lie past the buffer, so a full vector comes from two loads that overlap by one.
llvm::Value* MemoryEmitter::load_every_other(llvm::Value* address, llvm::Value* mask, llvm::Constant* fill) {
  llvm::Type* type = fill->getType();
  const auto lanes = static_cast<int>(indices_.lanes());
  std::vector<int> spread;
  std::vector<int> evens;
  for (int lane = 0; lane < lanes; ++lane) {
    spread.insert(spread.end(), {lane, lanes});
    evens.push_back(2 * lane + (mask == nullptr && 2 * lane >= lanes ? 1 : 0));
  }
  if (mask == nullptr) {
    llvm::Value* first = builder_.CreateAlignedLoad(type, address, alignment_of(type));
    llvm::Value* second = builder_.CreateConstGEP1_64(type->getScalarType(), address, indices_.lanes() - 1);
    return builder_.CreateShuffleVector(first, builder_.CreateAlignedLoad(type, second, alignment_of(type)),
                                        evens);
  }
  llvm::Value* wide_mask =
      builder_.CreateShuffleVector(mask, llvm::Constant::getNullValue(mask->getType()), spread);
  llvm::Constant* wide_fill = llvm::ConstantVector::getSplat(
      llvm::ElementCount::getFixed(2 * indices_.lanes()), fill->getSplatValue());
  return builder_.CreateShuffleVector(masked_load(address, wide_mask, wide_fill), evens);
}

llvm::Value* MemoryEmitter::load(const Access& access) {
  const Index offset = offset_of(access);
  llvm::Type* type = type_for(access, offset);
  if (llvm::Value* address = unmasked_address(access, offset)) {
    return builder_.CreateAlignedLoad(type, address, alignment_of(type));
  }

  const Inside inside = check_bounds(access);
  ensure(!offset.is_uniform() || inside.by_lane == nullptr,
         "lanes that differ in an index must differ in the element");
  llvm::Constant* fill = constant_of(access.fill, nest_.buffer(access.tensor).type, type);
  if (is_all_false(inside.uniform) || is_all_false(inside.by_lane)) return fill;
  llvm::Value* base = bases_.at(access.tensor);
  llvm::Value* mask = offset.is_uniform() ? nullptr : both(mask_, inside.by_lane);
  const auto load_whole = [&](const Index& from) {
    llvm::Value* address = address_of(access.tensor, from);
    if (inside.uniform != nullptr)
      address = builder_.CreateSelect(inside.uniform, address, fill_address(fill));
    return builder_.CreateAlignedLoad(type, address, alignment_of(type));
  };
  const int64_t step = offset.irregular == nullptr ? offset.lane_step : -1;
  if (mask == nullptr && (step == 0 || step == 1)) return load_whole(offset);
  // The elements of one vector in another order.
  if (mask == nullptr && !offset.lane_offsets.empty()) {
    const auto [first, last] = std::ranges::minmax(offset.lane_offsets);
    std::vector<int> order;
    order.reserve(offset.lane_offsets.size());
    for (const int64_t at : offset.lane_offsets) order.push_back(static_cast<int>(at - first));
    if (last - first + 1 == indices_.lanes())
      return builder_.CreateShuffleVector(load_whole({offset.terms, offset.constant + first}), order);
  }
  if (inside.uniform != nullptr) {
    mask = both(mask, builder_.CreateVectorSplat(indices_.lanes(), inside.uniform));
  }
  if (step == 1) return masked_load(address_of(access.tensor, offset), mask, fill);
  if (step == 2) return load_every_other(address_of(access.tensor, offset), mask, fill);
  return builder_.CreateMaskedGather(type,
                                     builder_.CreateGEP(type->getScalarType(), base, indices_.vector(offset)),
                                     alignment_of(type), mask, fill);
}

// A masked store takes dozens of cycles on some CPUs. A tail of known length is stored in plain pieces.
void MemoryEmitter::store_first_lanes(llvm::Value* value, const std::string& buffer, Index offset,
                                      unsigned count) {
  for (unsigned done = 0; done < count;) {
    std::vector<int> piece(std::bit_floor(count - done));
    std::iota(piece.begin(), piece.end(), done);
    builder_.CreateAlignedStore(builder_.CreateShuffleVector(value, piece), address_of(buffer, offset),
                                alignment_of(value->getType()));
    done += piece.size();
    offset.constant += std::ssize(piece);
  }
}

std::optional<unsigned> MemoryEmitter::running_lanes() const {
  if (mask_ == nullptr) return indices_.lanes();
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask_);
  if (known == nullptr) return {};
  unsigned count = 0;
  while (count < indices_.lanes() && known->getAggregateElement(count)->isOneValue()) ++count;
  return count;
}

void MemoryEmitter::prefetch(const std::string& buffer, const Formula& offset) {
  // A read of data, for the second cache and those behind it.
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                           {address_of(buffer, indices_.evaluate(offset)), builder_.getInt32(0),
                            builder_.getInt32(2), builder_.getInt32(1)});
}

void MemoryEmitter::store(const Access& access, llvm::Value* value) {
  const Index offset = offset_of(access);
  llvm::Type* type = type_for(access, offset);
  ensure(value->getType() == type, "a store's value has the wrong width");
  if (llvm::Value* address = unmasked_address(access, offset)) {
    builder_.CreateAlignedStore(value, address, alignment_of(type));
    return;
  }
  llvm::Value* base = bases_.at(access.tensor);
  const std::optional<unsigned> lanes = running_lanes();
  const bool contiguous = offset.irregular == nullptr && offset.lane_step == 1;
  if (offset.is_uniform() || (contiguous && mask_ == nullptr)) {
    builder_.CreateAlignedStore(value, address_of(access.tensor, offset), alignment_of(type));
  } else if (contiguous && lanes) {
    store_first_lanes(value, access.tensor, offset, *lanes);
  } else if (contiguous) {
    builder_.CreateMaskedStore(value, address_of(access.tensor, offset), alignment_of(type), mask_);
  } else if (offset.irregular == nullptr && lanes && indices_.lanes() % 4 == 0) {
    strided_.add(base, offset, value, static_cast<int>(*lanes));
  } else {
    builder_.CreateMaskedScatter(value,
                                 builder_.CreateGEP(type->getScalarType(), base, indices_.vector(offset)),
                                 alignment_of(type), mask_);
  }
}

}  // namespace runnel::llvm_codegen
