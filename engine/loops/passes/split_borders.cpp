// Moves bounds checks out of a CPU's inner loops. A tile that lies wholly inside its tensors gets a version
// without them, and a reduction step that reads only padding is skipped. Likewise a tile that lies wholly in
// one part of a concatenation reads only that part.

#include <algorithm>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/loops/passes/passes.h"

namespace runnel {
namespace {

/// Each split doubles the code inside it.
constexpr int kMaxSplitsOnPath = 2;
constexpr int kMaxChoicesOnPath = 4;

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

bool is_choice_by_position(const Value& value) {
  return value.op() == ValueOp::Select && value[0].op() == ValueOp::Index &&
         value[0].formula().op() == Op::Less;
}

/// The outermost comparison that chooses between padded reads.
std::optional<Formula> first_choice(const Value& value) {
  if (std::ranges::none_of(loads_of(value), [](const Access& read) { return read.checked != 0; })) return {};
  if (is_choice_by_position(value)) return value[0].formula();
  for (const Value& operand : value.operands()) {
    if (std::optional<Formula> found = first_choice(operand)) return found;
  }
  return {};
}

Value with_choice_made(const Value& value, const Formula& choice, bool holds) {
  if (value.operands().empty()) return value;
  std::vector<Value> operands;
  for (const Value& operand : value.operands()) operands.push_back(with_choice_made(operand, choice, holds));
  const bool is_made = is_choice_by_position(value) && value[0].formula() == choice;
  return is_made ? operands[holds ? 1 : 2] : value.with_operands(std::move(operands));
}

class Splitter {
 public:
  explicit Splitter(const LoopNest& nest) : nest_(nest) {}

  void split(Block& block) const {
    for (Statement& statement : block) Splitter(*this).split(statement);
  }

 private:
  /// The least and the most that `index` is in the tile, if the loops around decide that.
  std::optional<Limits> limits_in_tile(const Formula& index, const Chain& chain) const {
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
    return Limits{low, high};
  }

  /// Splits an elementwise store at its first choice that compares positions.
  bool split_choice(Statement& statement) {
    const std::optional<Chain> chain = chain_of(statement);
    if (!chain || chain->store->reducer || choices_ == kMaxChoicesOnPath) return false;
    // With other types, the side that is not taken may decide in which one the rest is calculated.
    if (!std::ranges::all_of(loads_of(chain->store->value), [&](const Access& read) {
          return nest_.buffer(read.tensor).type == DataType::Float32;
        }))
      return false;
    const std::optional<Formula> choice = first_choice(chain->store->value);
    const std::optional<Limits> gap =
        choice ? limits_in_tile((*choice)[1] - (*choice)[0], *chain) : std::nullopt;
    if (!gap) return false;
    ++choices_;
    std::array<Block, 2> sides{Block{statement}, Block{statement}};
    for (size_t side = 0; side < sides.size(); ++side) {
      Store& store = *chain_of(sides[side].front()).value().store;
      store.value = with_choice_made(store.value, *choice, side == 0);
      split(sides[side]);
    }
    if (gap->low != gap->high) sides[1] = {{Branch{less(gap->high, 1), 1, sides[1], {statement}}}};
    statement = {Branch{less(0, gap->low), 1, std::move(sides[0]), std::move(sides[1])}};
    return true;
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
        const std::optional<Limits> reach = limits_in_tile(access.indices[d], chain);
        if (!reach) continue;
        condition *= both(less(-1, reach->low), less(reach->high, nest_.buffer(access.tensor).shape[d]));
        access.checked &= ~(1U << d);
      }
      return Value::load(std::move(access));
    });
    return condition;
  }

  void split(Statement& statement) {
    if (split_choice(statement)) return;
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
  int choices_ = 0;
};

}  // namespace

void passes::split_borders(LoopNest& nest) {
  for (Region& region : nest.compute) Splitter(nest).split(region.body);
}

}  // namespace runnel
