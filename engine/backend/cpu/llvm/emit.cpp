#include "engine/backend/cpu/llvm/emit.h"

#include <llvm/IR/DIBuilder.h>

#include <ranges>
#include <utility>

#include "engine/backend/cpu/llvm/matrix.h"
#include "engine/backend/cpu/llvm/memory.h"
#include "engine/backend/cpu/llvm/values.h"
#include "engine/backend/layout.h"
#include "engine/formula/rewrite.h"
#include "engine/support/error.h"

namespace runnel::llvm_codegen {
namespace {

llvm::BasicBlock* start_function(llvm::Module& module, const std::string& symbol) {
  llvm::IRBuilder<> b(module.getContext());
  auto* type = llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getInt64Ty(), b.getPtrTy()}, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, symbol, module);
  function->getArg(0)->setName("parameters");
  function->getArg(1)->setName("task");
  function->getArg(2)->setName("scratch");
  function->addFnAttr(llvm::Attribute::NoUnwind);
  // Otherwise x86 splits 512-bit vectors in two.
  function->addFnAttr("min-legal-vector-width", "512");
  function->addFnAttr("prefer-vector-width", "512");
  return llvm::BasicBlock::Create(module.getContext(), "entry", function);
}

class RegionEmitter {
 public:
  RegionEmitter(llvm::Module& module, const std::string& symbol, const LoopNest& nest, const Region& region,
                const InstructionSet& isa, const Places* places)
      : places_(places),
        builder_(start_function(module, symbol)),
        indices_(builder_),
        memory_(builder_, indices_, nest, region),
        values_(builder_, indices_, memory_, nest, isa),
        matrices_(builder_, indices_, memory_, nest) {
    // Multiplies may fuse with adds. Nothing is reassociated, and NaN and infinity keep their meaning.
    llvm::FastMathFlags flags;
    flags.setAllowContract();
    builder_.setFastMathFlags(flags);
  }

  void emit_function(const Block& body, llvm::DISubprogram* scope) {
    function()->setSubprogram(scope);
    mark(0);
    matrices_.start_region(body);
    emit(body);
    matrices_.end_region();
    builder_.CreateRetVoid();
  }

 private:
  llvm::Function* function() { return builder_.GetInsertBlock()->getParent(); }
  llvm::BasicBlock* new_block(const std::string& name) {
    return llvm::BasicBlock::Create(builder_.getContext(), name, function());
  }
  llvm::Value* integer(int64_t value) { return indices_.scalar({.constant = value}); }

  void mark(int number) {
    number_ = number;
    if (places_ != nullptr)
      builder_.SetCurrentDebugLocation(
          llvm::DILocation::get(builder_.getContext(), number, 0, function()->getSubprogram()));
  }

  void emit(const Block& block) {
    const int outer = number_;
    for (const Statement& statement : block) {
      if (places_ != nullptr) mark(places_->number_of(statement));
      matrices_.around(statement, [&] { std::visit([&](const auto& node) { emit(node); }, statement.node); });
      if (unrolled_depth_ == 0) memory_.finish_stores();
    }
    mark(outer);
  }

  /// Code inside a real loop or a branch is no part of the unrolled tile around it.
  void emit_apart(const std::function<void()>& emit_inside) {
    memory_.finish_stores();
    const int depth = std::exchange(unrolled_depth_, 0);
    emit_inside();
    unrolled_depth_ = depth;
  }

  void emit(const Loop& loop) {
    for (const Counter& counter : loop.counters)
      ensure(!counter.may_be_empty || counter.can_vanish(), "CPU loops run at least once");
    switch (loop.kind) {
      case LoopKind::Serial: return emit_apart([&] { emit_serial(loop.counters, loop.body); });
      case LoopKind::Unrolled: return emit_unrolled(loop.counters.front(), loop.body);
      case LoopKind::Vector: return emit_vector(loop.counters.front(), loop.body);
      case LoopKind::Parallel: return emit_parallel(loop);
      case LoopKind::Matrix: indices_.bind(loop.counters.front().var, {}); return emit(loop.body);
      default: internal_error("a GPU loop in a CPU kernel");
    }
  }

  void emit_serial(std::span<const Counter> counters, const Block& body) {
    if (counters.empty()) return emit(body);
    const Counter& counter = counters.front();
    llvm::Value* trips = indices_.scalar(indices_.evaluate(counter.trips));
    const auto emit_loop = [&] {
      emit_turns(counter, trips, [&] { emit_serial(counters.subspan(1), body); });
    };
    if (!counter.can_vanish()) return emit_loop();
    emit_either(builder_.CreateICmpSGT(trips, integer(0)), counter.var, [&](bool runs) {
      if (runs) emit_loop();
    });
  }

  void emit_turns(const Counter& counter, llvm::Value* trips, const std::function<void()>& emit_body) {
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* head = new_block(counter.var + ".loop");
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    llvm::PHINode* count = builder_.CreatePHI(builder_.getInt64Ty(), 2, counter.var);
    count->addIncoming(integer(0), before);
    indices_.bind(counter.var, indices_.variable(count));
    emit_body();
    llvm::Value* next = builder_.CreateAdd(count, integer(1), counter.var + ".next", true, true);
    count->addIncoming(next, builder_.GetInsertBlock());
    llvm::BasicBlock* after = new_block(counter.var + ".done");
    builder_.CreateCondBr(builder_.CreateICmpNE(next, trips), head, after);
    builder_.SetInsertPoint(after);
  }

  /// In a version for several sizes, only the last vector's trips tell those apart.
  Index trips_in_tile(const Counter& counter) {
    const auto peeled = std::ranges::find_if(
        versions_, [&](const auto& entry) { return mentions(counter.trips, entry.first); });
    if (peeled == versions_.end()) return indices_.evaluate(counter.trips);
    const auto at = [&](int64_t size) {
      return indices_.evaluate(substitute(counter.trips, {{peeled->first, size}}));
    };
    const Index low = at(peeled->second.low), high = at(peeled->second.high);
    return low.is_constant() && high.is_constant() && low.constant == high.constant
               ? low
               : indices_.evaluate(counter.trips);
  }

  void emit_unrolled(const Counter& counter, const Block& body) {
    const Index trips = trips_in_tile(counter);
    ensure(trips.is_constant(), "an unrolled loop needs its tail peeled");
    ++unrolled_depth_;
    for (int64_t iteration = 0; iteration < trips.constant; ++iteration) {
      indices_.bind(counter.var, {.constant = iteration});
      emit(body);
    }
    --unrolled_depth_;
  }

  void emit_vector(const Counter& counter, const Block& body) {
    const Index trips = trips_in_tile(counter);
    const Index lane{.lane_step = 1};
    indices_.set_lanes(static_cast<unsigned>(counter.extent.integer()));
    indices_.bind(counter.var, lane);
    const bool full = trips.is_constant() && trips.constant == counter.extent.integer();
    memory_.set_mask(full ? nullptr : builder_.CreateICmpSLT(indices_.vector(lane), indices_.vector(trips)));
    lanes_reduce_ = counter.reduces;
    emit(body);
    lanes_reduce_ = false;
    memory_.set_mask(nullptr);
    indices_.set_lanes(1);
  }

  void emit_parallel(const Loop& loop) {
    llvm::Value* rest = function()->getArg(1);
    for (const Counter& counter : std::views::reverse(loop.counters)) {
      ensure(counter.trips == counter.extent, "only the outermost level of an axis runs in parallel");
      llvm::Value* extent = indices_.scalar(indices_.evaluate(counter.extent));
      indices_.bind(counter.var, indices_.variable(builder_.CreateURem(rest, extent, counter.var)));
      rest = builder_.CreateUDiv(rest, extent);
    }
    emit(loop.body);
  }

  void emit_either(llvm::Value* condition, const std::string& name, const std::function<void(bool)>& side) {
    if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) return side(known->isOne());
    memory_.finish_stores();
    llvm::BasicBlock* yes = new_block(name + ".yes");
    llvm::BasicBlock* no = new_block(name + ".no");
    llvm::BasicBlock* after = new_block(name + ".done");
    builder_.CreateCondBr(condition, yes, no);
    for (llvm::BasicBlock* block : {yes, no}) {
      builder_.SetInsertPoint(block);
      emit_apart([&] { side(block == yes); });
      builder_.CreateBr(after);
    }
    builder_.SetInsertPoint(after);
  }

  void emit(const Peel& peel) {
    emit_versions(peel, indices_.scalar(indices_.evaluate(peel.size)), peel.versions);
  }

  void emit_versions(const Peel& peel, llvm::Value* size, std::span<const SizeRange> versions) {
    const auto [low, high] = versions.front();
    if (versions.size() > 1) {
      llvm::Value* is_first = builder_.CreateICmp(
          low == high ? llvm::CmpInst::ICMP_EQ : llvm::CmpInst::ICMP_SGE, size, integer(low));
      return emit_either(is_first, peel.symbol, [&](bool first) {
        emit_versions(peel, size, first ? versions.first(1) : versions.subspan(1));
      });
    }
    indices_.bind(peel.symbol, low == high ? Index{.constant = low} : indices_.variable(size));
    if (low != high) versions_[peel.symbol] = versions.front();
    emit(peel.body);
    versions_.erase(peel.symbol);
  }

  void emit(const Branch& branch) {
    llvm::Value* condition =
        branch.alarm
            ? builder_.CreateFCmpUNE(memory_.load(*branch.alarm),
                                     llvm::ConstantFP::getZero(builder_.getFloatTy()))
            : builder_.CreateICmpNE(indices_.scalar(indices_.evaluate(branch.condition)), integer(0));
    emit_either(condition, "if", [&](bool holds) { emit(holds ? branch.then : branch.otherwise); });
  }

  void emit(const Prefetch& fetch) {
    constexpr int64_t kMaxLines = 16;
    const int64_t in_line = memory_.elements_in_line(fetch.buffer);
    const Counter line = Counter::whole("line", min(ceil_div(fetch.elements, in_line), kMaxLines));
    const auto ask_for = [&](const Formula& number) {
      memory_.prefetch(fetch.buffer, fetch.offset + number * in_line);
    };
    if (!line.trips.is_constant()) {
      llvm::Value* trips = indices_.scalar(indices_.evaluate(line.trips));
      return emit_apart([&] { emit_turns(line, trips, [&] { ask_for(line.symbol()); }); });
    }
    for (int64_t number = 0; number < line.trips.integer(); ++number) ask_for(number);
  }

  static void emit(const std::variant<Let, Barrier, EndCopies, Fold>&) {
    internal_error("a GPU statement in a CPU kernel");
  }

  void emit(const Store& store) {
    if (store.instruction != nullptr) return matrices_.update(store);
    values_.store(store, lanes_reduce_);
  }

  const Places* places_;
  int number_ = 0;  ///< Of the place that is being emitted.
  llvm::IRBuilder<> builder_;
  IndexEmitter indices_;
  MemoryEmitter memory_;
  ValueEmitter values_;
  MatrixEmitter matrices_;
  std::map<std::string, SizeRange> versions_;  ///< The peeled sizes that only the run will know.
  bool lanes_reduce_ = false;
  int unrolled_depth_ = 0;
};

}  // namespace

void emit_nest(const LoopNest& nest, const InstructionSet& isa, llvm::Module& module, const Places* places) {
  llvm::DIBuilder debug(module);
  llvm::DIFile* file = places != nullptr ? debug.createFile("nest", "") : nullptr;
  if (places != nullptr) {
    module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
    debug.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "", true, "", 0, "",
                            llvm::DICompileUnit::DebugDirectivesOnly);
  }
  const auto emit_region = [&](const std::string& symbol, const Region& region) {
    llvm::DISubprogram* scope =
        places == nullptr
            ? nullptr
            : debug.createFunction(file, symbol, "", file, 0,
                                   debug.createSubroutineType(debug.getOrCreateTypeArray({})), 0,
                                   llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
    RegionEmitter(module, symbol, nest, region, isa, places).emit_function(region.body, scope);
  };
  for (const Region& region : nest.compute) emit_region(compute_symbol(region), region);
  for (const Region& region : nest.prepare) emit_region(prepare_symbol(region), region);
  if (places != nullptr) debug.finalize();
}

}  // namespace runnel::llvm_codegen
