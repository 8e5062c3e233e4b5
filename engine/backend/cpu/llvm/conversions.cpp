#include "engine/backend/cpu/llvm/conversions.h"

#include "engine/backend/cpu/llvm/functions.h"
#include "engine/tensor/element.h"

namespace runnel::llvm_codegen {
namespace {

llvm::Type* shaped_like(const llvm::Value* x, llvm::Type* element) {
  return x->getType()->getWithNewType(element);
}

llvm::Value* widened_half(llvm::IRBuilder<>& b, const InstructionSet& isa, llvm::Value* x, DataType from) {
  llvm::Type* floats = shaped_like(x, b.getFloatTy());
  if (from == DataType::Float16 && isa.converts_halves)
    return b.CreateFPExt(b.CreateBitCast(x, shaped_like(x, b.getHalfTy())), floats);
  llvm::Value* bits = b.CreateShl(b.CreateZExt(x, shaped_like(x, b.getInt32Ty())), 16);
  if (from == DataType::Bfloat16) return b.CreateBitCast(bits, floats);
  // Moved into a float32's fields, the number is too small by the difference of the two exponents' biases.
  llvm::Value* fields = b.CreateLShr(b.CreateAnd(bits, 0x7fff0000), 3);
  const Real size = Real(b, b.CreateBitCast(fields, floats)) * 0x1p112;
  const Real special(b, b.CreateBitCast(b.CreateOr(fields, 0x7f800000), floats));
  return b.CreateCopySign(select(size < size.like(0x1p16), size, special).value,
                          b.CreateBitCast(bits, floats));
}

llvm::Value* narrowed_float(llvm::IRBuilder<>& b, const InstructionSet& isa, llvm::Value* x, DataType to) {
  llvm::Type* halves = shaped_like(x, b.getInt16Ty());
  if (to == DataType::Float16 && isa.converts_halves)
    return b.CreateBitCast(b.CreateFPTrunc(x, shaped_like(x, b.getHalfTy())), halves);
  llvm::Type* words = shaped_like(x, b.getInt32Ty());
  const auto word = [&](uint32_t number) { return llvm::ConstantInt::get(words, number); };
  // Drops the low bits, to the nearest and a half to the even.
  const auto rounded_off = [&](llvm::Value* bits, uint64_t count) {
    return b.CreateLShr(b.CreateAdd(b.CreateAdd(bits, word((1U << (count - 1)) - 1)),
                                    b.CreateAnd(b.CreateLShr(bits, count), 1)),
                        count);
  };
  llvm::Value* bits = b.CreateBitCast(x, words);
  llvm::Value* result = nullptr;
  if (to == DataType::Bfloat16) {
    result = rounded_off(bits, 16);
  } else {
    // Adding a half rounds a subnormal one to its last place, which is then the sum's.
    const Real size = min(abs(Real(b, x)), Real(b, x).like(0x1p16));
    llvm::Value* subnormal = b.CreateSub(b.CreateBitCast((size + 0.5).value, words), word(0x3f000000));
    llvm::Value* normal = rounded_off(b.CreateSub(b.CreateBitCast(size.value, words), word(112U << 23U)), 13);
    result = b.CreateOr(b.CreateSelect(size < size.like(0x1p-14), subnormal, normal),
                        b.CreateAnd(b.CreateLShr(bits, 16), 0x8000));
  }
  return b.CreateTrunc(b.CreateSelect(b.CreateFCmpORD(x, x), result, word(0x7fff)), halves);
}

llvm::Value* whole_part(llvm::IRBuilder<>& b, Real x, DataType to) {
  const TypeFacts& facts = facts_of(to);
  llvm::Value* fits =
      b.CreateAnd(b.CreateFCmpOGE(x.value, x.like(facts.lowest).value), x < x.like(facts.highest + 1));
  llvm::Value* usable = select(fits, x, x.like(0)).value;
  llvm::Type* type = shaped_like(x.value, llvm_type(b.getContext(), to));
  return facts.lowest < 0 ? b.CreateFPToSI(usable, type) : b.CreateFPToUI(usable, type);
}

}  // namespace

llvm::Type* llvm_type(llvm::LLVMContext& context, DataType type) {
  if (type == DataType::Float32) return llvm::Type::getFloatTy(context);
  if (type == DataType::Float64) return llvm::Type::getDoubleTy(context);
  return llvm::Type::getIntNTy(context, 8 * facts_of(type).bytes);
}

llvm::Constant* constant_of(float value, DataType type, llvm::Type* shape) {
  llvm::Type* whole = shape->getWithNewType(llvm_type(shape->getContext(), type));
  if (whole->isFPOrFPVectorTy()) return llvm::ConstantFP::get(whole, value);
  uint64_t bits = 0;
  store_element(&bits, 0, type, value);
  return llvm::ConstantInt::get(whole, bits);
}

llvm::Value* emit_cast(llvm::IRBuilder<>& builder, const InstructionSet& isa, llvm::Value* x, DataType from,
                       DataType to) {
  const auto onward = [&](llvm::Value* value, DataType type) {
    return emit_cast(builder, isa, value, type, to);
  };
  llvm::Type* type = shaped_like(x, llvm_type(builder.getContext(), to));
  if (from == to) return x;
  // TF32 lies in the bits of a float32. A half of its last place rounds away from zero.
  if (from == DataType::Tf32)
    return onward(builder.CreateBitCast(x, shaped_like(x, builder.getFloatTy())), DataType::Float32);
  if (to == DataType::Tf32) {
    llvm::Value* single = emit_cast(builder, isa, x, from, DataType::Float32);
    llvm::Value* bits = builder.CreateBitCast(single, type);
    return builder.CreateSelect(
        builder.CreateFCmpORD(single, single),
        builder.CreateAnd(builder.CreateAdd(bits, llvm::ConstantInt::get(type, 0x1000)), 0xffffe000), bits);
  }
  if (is_half(from)) return onward(widened_half(builder, isa, x, from), DataType::Float32);
  if (is_half(to))
    return narrowed_float(builder, isa, emit_cast(builder, isa, x, from, DataType::Float32), to);
  if (from == DataType::Bool || to == DataType::Bool) {
    llvm::Constant* zero = constant_of(0, from, x->getType());
    llvm::Value* holds = is_floating(from) ? builder.CreateFCmpUNE(x, zero) : builder.CreateICmpNE(x, zero);
    return builder.CreateSelect(holds, constant_of(1, to, type), constant_of(0, to, type));
  }
  if (is_floating(from) && is_floating(to)) return builder.CreateFPCast(x, type);
  if (is_floating(from))
    return onward(whole_part(builder, {builder, x}, arithmetic_type(to)), arithmetic_type(to));
  if (!is_floating(to)) return builder.CreateIntCast(x, type, facts_of(from).lowest < 0);
  if (from == DataType::Uint64) return builder.CreateUIToFP(x, type);
  return builder.CreateSIToFP(emit_cast(builder, isa, x, from, arithmetic_type(from)), type);
}

}  // namespace runnel::llvm_codegen
