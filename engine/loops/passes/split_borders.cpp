// Moves bounds checks out of a CPU's inner loops. A tile that lies wholly inside its tensors gets a version
// without them, and a reduction step that reads only padding is skipped.

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/loops/passes/passes.h"

namespace runnel {
namespace {

/// Each split doubles the code inside it.
constexpr int kMaxSplitsOnPath = 2;

/// Loops around a single store.
struct Chain {
  Store* store = nullptr;
  std::map<std::string, const Counter*> tile;  ///< The unrolled and vector loops.
};

std::optional<Chain> chain_of(Statement& first) {
  Chain chain;
  for (Statement* statement = &first; (chain.store = std::get_if<Store>(&statement->node)) == nullptr;) {
    auto* loop = std::get_if<Loop>(&statement->node);
    auto* peel = std::get_if<Peel>(&statement->node);
    if (loop == nullptr && peel == nullptr) return {};
    if (loop != nullptr && loop->in_registers()) {
      chain.tile[loop->counters.front().var] = &loop->counters.front();
    }
    Block& body = loop != nullptr ? loop->body : peel->body;
    const auto is_work = [](const Statement& inner) { return !std::holds_alternative<Prefetch>(inner.node); };
    if (std::ranges::count_if(body, is_work) != 1) return {};
    statement = &body.back();
  }
  return chain;
}

/// Whether the store changes nothing where `access` reads its padding.
bool vanishes_outside(const Store& store, const Access& access) {
  const auto is_it = [&](const Value& value) {
    return value.op() == ValueOp::Load && value.access() == access;
  };
  if (!store.reducer || access.fill != identity_of(*store.reducer)) return false;
  return is_it(store.value) || (store.reducer == Reducer::Sum && store.value.op() == ValueOp::Mul &&
                                std::ranges::any_of(store.value.operands(), is_it));
}

class Splitter {
 public:
  explicit Splitter(const LoopNest& nest) : nest_(nest) {}

  void split(Block& block) const {
    for (Statement& statement : block) Splitter(*this).split(statement);
  }

 private:
  /// The condition that `index` stays inside for the whole tile, if the loops around decide that.
  std::optional<Formula> stays_inside(const Formula& index, const Formula& size, const Chain& chain) const {
    std::set<std::string> tile;
    for (const std::string& symbol : symbols_of(index)) {
      if (!chain.tile.contains(symbol) && !bound_.contains(symbol)) return {};
      if (chain.tile.contains(symbol)) tile.insert(symbol);
    }
    const std::optional<LinearForm> form = linear_form(index, tile);
    if (!form || form->offset.is_constant()) return {};
    Formula low = form->offset;
    Formula high = form->offset;
    for (const auto& [var, step] : form->coefficients) {
      const Counter& counter = *chain.tile.at(var);
      if (!step.is_constant()) return {};
      const bool known = std::ranges::includes(bound_, symbols_of(counter.trips));
      (step.value() < 0 ? low : high) += step * ((known ? counter.trips : counter.extent) - 1);
    }
    return both(less(-1, low), less(high, size));
  }

  /// Drops the checks that the loops around decide, and returns when that is right. With `skipping`, only
  /// those whose failure leaves the whole tile nothing to do.
  Formula drop_checks(const Chain& chain, bool skipping) const {
    Formula condition = 1;
    const Store original = *chain.store;
    chain.store->value = map_loads(original.value, [&](const Access& read) {
      Access access = read;
      for (size_t d = 0; d < access.indices.size(); ++d) {
        const auto moves_it = [&](const auto& entry) { return mentions(access.indices[d], entry.first); };
        if (!access.is_checked(d) ||
            (skipping && (!vanishes_outside(original, read) || std::ranges::any_of(chain.tile, moves_it)))) {
          continue;
        }
        const std::optional<Formula> inside =
            stays_inside(access.indices[d], nest_.buffer(access.tensor).shape[d], chain);
        if (!inside) continue;
        condition *= *inside;
        access.checked &= ~(1U << d);
      }
      return Value::load(std::move(access));
    });
    return condition;
  }

  void split(Statement& statement) {
    for (const bool skipping : {true, false}) {
      Statement inner = statement;
      const std::optional<Chain> chain = chain_of(inner);
      if (!chain || (!skipping && (splits_ == kMaxSplitsOnPath || chain->tile.empty()))) break;
      const Formula condition = drop_checks(*chain, skipping);
      if (condition.is(1)) continue;
      Branch branch{condition, 1, {std::move(inner)}, skipping ? Block{} : Block{statement}};
      splits_ += skipping ? 0 : 1;
      split(branch.then);
      splits_ = kMaxSplitsOnPath;
      split(branch.otherwise);
      statement = {std::move(branch)};
      return;
    }
    if (auto* loop = std::get_if<Loop>(&statement.node); loop != nullptr && !loop->in_registers()) {
      for (const Counter& counter : loop->counters) bound_.insert(counter.var);
      split(loop->body);
    } else if (auto* peel = std::get_if<Peel>(&statement.node)) {
      bound_.insert(peel->symbol);
      split(peel->body);
    } else if (auto* branch = std::get_if<Branch>(&statement.node)) {
      split(branch->then);
      split(branch->otherwise);
    }
  }

  const LoopNest& nest_;
  std::set<std::string> bound_;
  int splits_ = 0;
};

}  // namespace

void passes::split_borders(LoopNest& nest) {
  for (Region& region : nest.compute) Splitter(nest).split(region.body);
}

}  // namespace runnel
