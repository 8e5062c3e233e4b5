#include "engine/backend/cpu/llvm/values.h"

#include <algorithm>

#include "engine/backend/cpu/llvm/arithmetic.h"
#include "engine/backend/cpu/llvm/conversions.h"

namespace runnel::llvm_codegen {

void ValueEmitter::store(const Store& store, bool lanes_reduce) {
  auto typed = typed_.find(&store);
  if (typed == typed_.end()) typed = typed_.emplace(&store, nest_.typed_value(store)).first;
  const DataType type = typed->second.type;
  llvm::Value* value = in_all_lanes(emit(typed->second));
  if (store.reducer) {
    // Lanes past the end of a reduction must leave their accumulators alone.
    if (lanes_reduce && memory_.mask() != nullptr)
      value = builder_.CreateSelect(memory_.mask(), value,
                                    constant_of(identity_of(*store.reducer), type, value->getType()));
    if (indices_.lanes() > 1 && memory_.is_uniform(store.target))
      value = emit_lane_fold(builder_, *store.reducer, type, value);
    value = emit_reduction(builder_, *store.reducer, type, memory_.load(store.target), value);
  }
  memory_.store(store.target, value);
}

llvm::Value* ValueEmitter::in_all_lanes(llvm::Value* value) {
  return indices_.lanes() == 1 || value->getType()->isVectorTy()
             ? value
             : builder_.CreateVectorSplat(indices_.lanes(), value);
}

void ValueEmitter::match_lanes(std::vector<llvm::Value*>& values) {
  if (std::ranges::none_of(values, [](const llvm::Value* x) { return x->getType()->isVectorTy(); })) return;
  for (llvm::Value*& value : values) value = in_all_lanes(value);
}

llvm::Value* ValueEmitter::emit_gather(const TypedValue& value) {
  const DataType type = value.operands[1].type;
  llvm::Value* position = emit(value.operands[1]);
  const auto number = [&](float constant) { return constant_of(constant, type, position->getType()); };
  const auto is_below = [&](float end) {
    return emit_comparison(builder_, ValueOp::Less, type, position, number(end));
  };
  llvm::Value* usable = builder_.CreateSelect(
      builder_.CreateAnd(builder_.CreateNot(is_below(0)), is_below(0x1p31F)), position, number(-1));
  const bool is_vector = position->getType()->isVectorTy();
  llvm::Type* whole = position->getType()->getWithNewType(builder_.getIntNTy(is_vector ? 32 : 64));
  llvm::Value* index =
      is_floating(type) ? builder_.CreateFPToSI(usable, whole) : builder_.CreateTrunc(usable, whole);
  indices_.bind(kGathered, is_vector ? Index{.irregular = index} : indices_.variable(index));
  return emit(value.operands[0]);
}

llvm::Value* ValueEmitter::emit_select(const TypedValue& value) {
  std::vector<llvm::Value*> x{emit(value.operands[0])};
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(x[0]);
      known != nullptr && !known->getType()->isVectorTy())
    return emit(value.operands[known->isZeroValue() ? 2 : 1]);
  x.push_back(emit(value.operands[1]));
  x.push_back(emit(value.operands[2]));
  match_lanes(x);
  const DataType type = value.operands[0].type;
  return builder_.CreateSelect(
      emit_comparison(builder_, ValueOp::Equal, type, x[0], constant_of(0, type, x[0]->getType())), x[2],
      x[1]);
}

llvm::Value* ValueEmitter::emit(const TypedValue& value) {
  switch (value.op) {
    case ValueOp::Constant: return constant_of(value.source.constant(), value.type, builder_.getFloatTy());
    case ValueOp::Load: return memory_.load(value.source.access());
    case ValueOp::Gather: return emit_gather(value);
    case ValueOp::Select: return emit_select(value);
    case ValueOp::Cast:
      return emit_cast(builder_, isa_, emit(value.operands[0]), value.operands[0].type, value.type);
    case ValueOp::Index: {
      const Index index = indices_.evaluate(value.source.formula());
      if (index.is_uniform())
        return emit_cast(builder_, isa_, indices_.scalar(index), DataType::Int64, value.type);
      return emit_cast(builder_, isa_, indices_.vector(index), DataType::Int32, value.type);
    }
    default: break;
  }
  std::vector<llvm::Value*> x;
  x.reserve(value.operands.size());
  for (const TypedValue& operand : value.operands) x.push_back(emit(operand));
  match_lanes(x);
  if (value.op == ValueOp::Less || value.op == ValueOp::Equal) {
    return builder_.CreateSelect(emit_comparison(builder_, value.op, value.operands[0].type, x[0], x[1]),
                                 constant_of(1, value.type, x[0]->getType()),
                                 constant_of(0, value.type, x[0]->getType()));
  }
  if (value.op == ValueOp::Round && is_floating(value.type) && isa_.rounds)
    return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, x[0]);
  return emit_arithmetic(builder_, value.op, value.type, x);
}

}  // namespace runnel::llvm_codegen
