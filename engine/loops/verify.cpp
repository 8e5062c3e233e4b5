#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/loops/nest.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

/// What is known at one point of the nest. Each statement works on its own copy.
struct Verifier {
  const LoopNest& nest;
  std::set<std::string> bound;
  std::set<std::string> static_symbols;  ///< Those that are numbers once loops are unrolled.
  bool outermost = true;
  bool in_vector = false;
  bool divergent = false;  ///< Some threads of a GPU block may not get here.

  void check(const Block& block) const {
    for (const Statement& statement : block) {
      Verifier inner = *this;
      inner.outermost = outermost && block.size() == 1;
      std::visit([&](const auto& node) { inner.check(node); }, statement.node);
    }
  }

  void check(const Formula& formula) const {
    ensure(std::ranges::includes(bound, symbols_of(formula)), "a symbol is unbound");
  }

  void check(const Access& access) const {
    const Buffer& buffer = nest.buffer(access.tensor);
    ensure(buffer.shape.size() == access.indices.size(), "an access has the wrong rank");
    for (const Formula& index : access.indices) {
      check(index);
      ensure(buffer.scope != Scope::Register || std::ranges::includes(static_symbols, symbols_of(index)),
             "a register is indexed at run time");
    }
  }

  void check(const Loop& loop) {
    ensure(!in_vector || loop.kind == LoopKind::Matrix, "a vector loop must be innermost");
    ensure(outermost || (loop.kind != LoopKind::Parallel && loop.kind != LoopKind::Block),
           "a parallel loop must be outermost");
    const bool is_static = loop.in_registers();
    ensure(!is_static || loop.counters.size() == 1, "unrolled and vector loops cannot be fused");
    for (const Counter& counter : loop.counters) {
      check(counter.trips);
      ensure(bound.insert(counter.var).second, "a loop variable is bound twice");
      if (is_static) static_symbols.insert(counter.var);
      divergent |=
          loop.kind == LoopKind::Cooperative ||
          (loop.kind == LoopKind::Thread && counter.extent.is_constant() && counter.trips != counter.extent);
    }
    in_vector = loop.kind == LoopKind::Vector;
    outermost = false;
    check(loop.body);
  }

  void check(const Store& store) const {
    check(store.target);
    const Scope scope = nest.buffer(store.target.tensor).scope;
    ensure(!is_argument(scope) && store.target.checked == 0, "a store is not allowed there");
    for_each_node(store.value, [&](const Value& node) {
      ensure(node.op() != ValueOp::Reduced, "a reduction was not lowered");
      if (node.op() == ValueOp::Index) check(node.formula());
      if (node.op() == ValueOp::Load) check(node.access());
    });
  }

  void check(const Peel& peel) {
    check(peel.size);
    ensure(bound.insert(peel.symbol).second, "a peeled size is bound twice");
    outermost = false;
    check(peel.body);
  }

  void check(const Let& let) {
    for (const Let::Binding& binding : let.bindings) {
      check(binding.value);
      ensure(bound.insert(binding.symbol).second, "a symbol is bound twice");
    }
    check(let.body);
  }

  void check(const Branch& branch) {
    check(branch.condition);
    if (branch.alarm) check(*branch.alarm);
    divergent |= mentions(branch.condition, kTeamLoop);
    outermost = false;
    check(branch.then);
    check(branch.otherwise);
  }

  void check(const Fold& fold) const {
    check(fold.value);
    check(Barrier{});
  }

  static void check(const EndCopies&) {}
  void check(const Prefetch& fetch) const { check(fetch.offset); }

  void check(const Barrier&) const { ensure(!divergent, "a barrier must be reached by every thread"); }
};

}  // namespace

void verify(const LoopNest& nest, const std::set<std::string>& knobs) {
  std::set<std::string> bound = knobs;
  bound.insert(kGathered);
  for (const Region* region : nest.regions()) Verifier{nest, bound, {}}.check(region->body);
}

}  // namespace runnel
