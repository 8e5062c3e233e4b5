#include "engine/backend/cpu/llvm/matrix.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <numeric>

#include "engine/backend/cpu/llvm/conversions.h"
#include "engine/schedule/structure.h"
#include "engine/support/error.h"

namespace runnel::llvm_codegen {
namespace {

llvm::Type* vector_of(llvm::Type* element, int64_t count) {
  return llvm::FixedVectorType::get(element, static_cast<unsigned>(count));
}

}  // namespace

void MatrixEmitter::start_region(const Block& body) {
  std::set<std::string> features;
  for (const MatrixInstruction* instruction : instructions_in(body)) {
    has_products_ = true;
    if (const CpuExtension* extension = extension_of(*instruction)) features.insert(extension->llvm_features);
  }
  if (!features.empty())
    builder_.GetInsertBlock()->getParent()->addFnAttr("target-features", llvm::join(features, ","));
}

void MatrixEmitter::end_region() {
  if (tile_memory_ != nullptr) call("x86.tilerelease", {});
}

void MatrixEmitter::around(const Statement& statement, const std::function<void()>& emit) {
  if (!has_products_) return emit();
  if (instruction_ != nullptr) return is_whole_reduction(statement) ? around_reduction(emit) : emit();
  std::map<std::string, const MatrixInstruction*> products;
  const std::span one(&statement, 1);
  for_each<Store>(one, [&](const Store& store) {
    if (store.instruction != nullptr) products[store.target.tensor] = store.instruction;
  });
  if (products.size() != 1) return emit();
  start_product(statement, products.begin()->first, *products.begin()->second);
  around(statement, emit);
  instruction_ = nullptr;
}

void MatrixEmitter::start_product(const Statement& statement, const std::string& sums,
                                  const MatrixInstruction& instruction) {
  instruction_ = &instruction;
  sums_ = &nest_.buffer(sums);
  lanes_ = sums_->shape.back().integer();
  rows_ = 1;
  row_variable_.clear();
  std::map<std::string, int64_t> depths;
  const std::span one(&statement, 1);
  for_each<Loop>(one, [&](const Loop& loop) {
    const Counter& counter = loop.counters.front();
    if (loop.kind != LoopKind::Matrix) return;
    (counter.reduces ? depths[counter.var] : rows_) = counter.extent.integer();
    if (!counter.reduces) row_variable_ = counter.var;
  });
  int64_t terms = 1;
  for (const auto& [variable, extent] : depths) terms *= extent;
  steps_ = terms / instruction.group;
  if (instruction.fragment == Fragment::Tiles) configure_tiles();
}

bool MatrixEmitter::is_whole_reduction(const Statement& statement) const {
  if (is_in_reduction_) return false;
  int own = 0, others = 0;
  const std::span one(&statement, 1);
  for_each<Store>(one, [&](const Store& store) { ++(store.instruction != nullptr ? own : others); });
  return own > 0 && others == 0;
}

// The short lanes' sums start from 0, which is the same in both forms.
void MatrixEmitter::around_reduction(const std::function<void()>& emit) {
  const auto convert = [&](bool before) {
    for (int64_t offset = 0; offset < sums_->size().integer(); offset += rows_ * lanes_) {
      if (instruction_->fragment == Fragment::Squares) swap_halves(offset);
      if (instruction_->fragment == Fragment::Tiles) move_tile(offset, before);
      if (instruction_->fragment == Fragment::ShortLanes && !before)
        set_sums(offset, pairs_added(sums_at(offset)));
    }
  };
  convert(true);
  is_in_reduction_ = true;
  emit();
  is_in_reduction_ = false;
  convert(false);
}

void MatrixEmitter::update(const Store& store) {
  const auto factor = [&](const Value& value) {
    const Access element = loads_of(value).front();
    const bool is_nibble = value.op() == ValueOp::BitAnd;
    return Factor{element, nest_.buffer(element.tensor).type,
                  is_nibble ? std::optional(value[0][1]) : std::nullopt};
  };
  Factor x = factor(store.value[0]), w = factor(store.value[1]);
  if (!memory_.is_uniform(x.element)) std::swap(x, w);
  ensure(x.element.checked == 0 && w.element.checked == 0 && x.stored == instruction_->x,
         "a matrix instruction's operands are not staged");
  const int64_t offset = memory_.offset_of(store.target).constant;
  switch (instruction_->fragment) {
    case Fragment::Squares: return update_squares(offset, x.element, w);
    case Fragment::Tiles: return update_tile(offset, x.element, w.element);
    default: return update_lanes(offset, x.element, w);
  }
}

/// The arguments are taken as bits. An overloaded intrinsic has the types of its first two.
llvm::Value* MatrixEmitter::call(const std::string& intrinsic, std::vector<llvm::Value*> arguments) {
  const llvm::Intrinsic::ID id = llvm::Function::lookupIntrinsicID("llvm." + intrinsic);
  ensure(id != llvm::Intrinsic::not_intrinsic, "LLVM lacks a matrix instruction");
  std::vector<llvm::Type*> types;
  if (llvm::Intrinsic::isOverloaded(id)) {
    llvm::Type* element = is_floating(instruction_->sum) ? builder_.getBFloatTy() : builder_.getInt8Ty();
    types = {arguments[0]->getType(), vector_of(element, lanes_ * 4 / size_of(instruction_->x))};
  }
  llvm::Function* function =
      llvm::Intrinsic::getDeclaration(builder_.GetInsertBlock()->getModule(), id, types);
  for (unsigned at = 0; at < arguments.size(); ++at)
    arguments[at] = builder_.CreateBitCast(arguments[at], function->getArg(at)->getType());
  return builder_.CreateCall(function, arguments);
}

llvm::Value* MatrixEmitter::sums_at(int64_t offset) {
  llvm::Type* type = vector_of(llvm_type(builder_.getContext(), sums_->type), lanes_);
  return builder_.CreateLoad(type, memory_.register_slot(sums_->name, {.constant = offset}, type));
}

void MatrixEmitter::set_sums(int64_t offset, llvm::Value* sums) {
  llvm::Type* type = vector_of(llvm_type(builder_.getContext(), sums_->type), lanes_);
  builder_.CreateStore(builder_.CreateBitCast(sums, type),
                       memory_.register_slot(sums_->name, {.constant = offset}, type));
}

Index MatrixEmitter::offset_in_row(const Access& element, int64_t row) {
  indices_.bind(row_variable_, {.constant = row});
  Index offset = memory_.offset_of(element);
  indices_.bind(row_variable_, {});
  return offset;
}

llvm::Value* MatrixEmitter::group_of(const Access& element, int64_t row) {
  llvm::Type* bits =
      builder_.getIntNTy(static_cast<unsigned>(8 * size_of(instruction_->x) * instruction_->group));
  return builder_.CreateAlignedLoad(bits, memory_.address_of(element.tensor, offset_in_row(element, row)),
                                    llvm::Align(1));
}

// The packed copy has room for whole vectors. What lies in the lanes past an axis's end is never stored.
llvm::Value* MatrixEmitter::weights_of(const Factor& w) {
  const int64_t count = lanes_ * instruction_->group;
  llvm::Type* stored = vector_of(llvm_type(builder_.getContext(), w.stored), count);
  llvm::Value* weights = builder_.CreateAlignedLoad(
      stored, memory_.address_of(w.element.tensor, memory_.offset_of(w.element)), llvm::Align(1));
  if (is_floating(w.stored)) return weights;
  weights =
      builder_.CreateIntCast(weights, vector_of(llvm_type(builder_.getContext(), instruction_->w), count),
                             facts_of(w.stored).lowest < 0);
  if (!w.shift) return weights;
  // x86 cannot shift single bytes. The bits that come in from a neighbour are masked off anyway.
  const int64_t pairs = count * size_of(instruction_->w) / 2;
  const Formula distance = as_index(*w.shift).value();
  llvm::Value* shift =
      builder_.CreateTrunc(indices_.scalar(indices_.evaluate(distance)), builder_.getInt16Ty());
  llvm::Value* shifted =
      builder_.CreateLShr(builder_.CreateBitCast(weights, vector_of(builder_.getInt16Ty(), pairs)),
                          builder_.CreateVectorSplat(static_cast<unsigned>(pairs), shift));
  return builder_.CreateAnd(builder_.CreateBitCast(shifted, weights->getType()), 15);
}

// Where the two operands differ in sign, the instructions take the unsigned one first.
void MatrixEmitter::update_lanes(int64_t offset, const Access& x, const Factor& w) {
  std::vector<llvm::Value*> operands{
      builder_.CreateVectorSplat(static_cast<unsigned>(lanes_), group_of(x, 0)), weights_of(w)};
  if (instruction_->w == DataType::Uint8) std::swap(operands[0], operands[1]);
  llvm::Value* sums = sums_at(offset);
  if (!instruction_->extension.empty())
    return set_sums(offset, call(instruction_->intrinsic, {sums, operands[0], operands[1]}));
  // Those of plain x86 only multiply.
  llvm::Value* products = call(instruction_->intrinsic, operands);
  if (instruction_->fragment == Fragment::Lanes && products->getType() != sums->getType())
    products = pairs_added(products);
  set_sums(offset, builder_.CreateAdd(builder_.CreateBitCast(sums, products->getType()), products));
}

/// Each two neighbours of 16 bits become their sum in 32.
llvm::Value* MatrixEmitter::pairs_added(llvm::Value* shorts) {
  const auto row = std::ranges::find_if(matrix_instructions(), [&](const MatrixInstruction& other) {
    return other.isa == instruction_->isa && other.name == "vpmaddwd";
  });
  return call(row->intrinsic,
              {shorts, llvm::ConstantInt::get(vector_of(builder_.getInt16Ty(), 2 * lanes_), 1)});
}

/// Two rows of four columns become two squares, and the squares become the rows again.
void MatrixEmitter::swap_halves(int64_t offset) {
  llvm::Value* first = sums_at(offset);
  llvm::Value* second = sums_at(offset + lanes_);
  set_sums(offset, builder_.CreateShuffleVector(first, second, {0, 1, 4, 5}));
  set_sums(offset + lanes_, builder_.CreateShuffleVector(first, second, {2, 3, 6, 7}));
}

void MatrixEmitter::update_squares(int64_t offset, const Access& x, const Factor& w) {
  llvm::Value* rows =
      builder_.CreateInsertElement(builder_.CreateVectorSplat(2, group_of(x, 0)), group_of(x, 1), 1);
  llvm::Value* columns = builder_.CreateBitCast(weights_of(w), vector_of(builder_.getInt64Ty(), lanes_));
  for (int square = 0; square < 2; ++square) {
    const int64_t at = offset + square * lanes_;
    set_sums(at,
             call(instruction_->intrinsic,
                  {sums_at(at), rows, builder_.CreateShuffleVector(columns, {2 * square, 2 * square + 1})}));
  }
}

}  // namespace runnel::llvm_codegen
