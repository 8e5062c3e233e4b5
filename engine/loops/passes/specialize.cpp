#include <algorithm>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/loops/nest.h"
#include "engine/loops/passes/passes.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

/// Whether even the first tile has nothing left, at some size.
bool can_be_empty(const Peel& peel) {
  Bindings first_tile;
  for (const std::string& symbol : symbols_of(peel.length)) first_tile[symbol] = 0;
  return !never_negative(substitute(peel.length, first_tile) - 1);
}

/// What can be left for a register tile of an axis whose length varies.
std::vector<SizeRange> versions_of(const Peel& peel, const Interval& sizes) {
  const int64_t whole = peel.whole.integer(), lanes = peel.lanes.integer();
  const int64_t unit = symbols_of(peel.length).empty() ? common_divisor(Size(peel.length), whole) : 1;
  std::vector<SizeRange> versions;
  const int64_t least = can_be_empty(peel) ? 0 : 1;
  for (int64_t size = whole; size >= least; size -= unit) {
    if (static_cast<double>(size) > sizes.high || static_cast<double>(size) < sizes.low) continue;
    const bool joins = !versions.empty() && versions.back().high < whole &&
                       tiles_needed(versions.back().high, lanes) == tiles_needed(size, lanes);
    (joins ? versions.back() : versions.emplace_back(SizeRange{size, size})).low = size;
  }
  return versions;
}

/// Adds each value that `formula` takes as its symbols run through their ranges.
void add_values(const Formula& formula, const Ranges& ranges, std::set<int64_t>& values) {
  const Formula rest = prune(formula, ranges);
  if (rest.is_constant()) {
    values.insert(rest.integer());
    return;
  }
  const std::string symbol = *symbols_of(rest).begin();
  for (auto value = static_cast<int64_t>(ranges.at(symbol).low);
       static_cast<double>(value) <= ranges.at(symbol).high; ++value)
    add_values(substitute(rest, {{symbol, value}}), ranges, values);
}

/// The same, where the outer loops decide how far the axis goes.
std::vector<SizeRange> versions_of(const Peel& peel, const Ranges& outer) {
  std::set<int64_t> lengths;
  add_values(peel.length, outer, lengths);
  const int64_t whole = peel.whole.integer();
  std::set<int64_t, std::greater<>> sizes;
  for (const int64_t length : lengths) sizes.insert({std::min(length, whole), (length - 1) % whole + 1});
  std::vector<SizeRange> versions;
  versions.reserve(sizes.size());
  for (const int64_t size : sizes) versions.push_back({size, size});
  return versions;
}

class Specializer {
 public:
  Specializer(const LoopNest& result, Bindings known) : result_(result), known_(std::move(known)) {}

  void rewrite(const Block& block, Block& out) {
    for (const Statement& statement : block) {
      // A copy, so that what one statement binds does not leak into its siblings.
      Specializer inner = *this;
      std::visit([&](const auto& node) { inner.rewrite(node, out); }, statement.node);
    }
  }

 private:
  Formula simplified(const Formula& formula) const { return prune(substitute(formula, known_), ranges_); }

  Access simplified(Access access) const {
    const std::vector<Formula>& shape = result_.buffer(access.tensor).shape;
    for (size_t d = 0; d < shape.size(); ++d) {
      access.indices[d] = simplified(access.indices[d]);
      if (bounds(access.indices[d], ranges_).within(bounds(shape[d], {}).low)) access.checked &= ~(1U << d);
    }
    return access;
  }

  void rewrite(const Loop& loop, Block& out) {
    Loop made{loop.kind, {}, {}};
    for (Counter counter : loop.counters) {
      for (Formula* part : {&counter.stride, &counter.length, &counter.extent, &counter.trips,
                            &counter.mean_trips, &counter.unroll, &counter.stop, &counter.mean_length}) {
        *part = simplified(*part);
      }
      // A level whose tile divides the axis is never cut short, even if a level outside it is.
      if (!counter.may_be_empty && counter.stop == counter.length &&
          always_divides(counter.extent * counter.stride, counter.length)) {
        counter.trips = counter.extent;
      }
      const Interval trips = bounds(counter.trips, ranges_);
      counter.may_be_empty &= trips.low < 1;
      // Even a single iteration must go to one thread alone.
      const bool deals_out = loop.kind == LoopKind::Cooperative && made.counters.empty() &&
                             counter.var == loop.counters.back().var;
      if (counter.extent.is(1) && !counter.may_be_empty && !deals_out) {
        known_[counter.var] = 0;
        continue;
      }
      ranges_[counter.var] = {
          0, std::clamp(trips.high, 1.0, std::max(bounds(counter.extent, {}).high, 1.0)) - 1};
      made.counters.push_back(std::move(counter));
    }
    if (made.counters.empty()) return rewrite(loop.body, out);
    rewrite(loop.body, made.body);
    out.push_back({std::move(made)});
  }

  void rewrite(const Peel& peel, Block& out) {
    Peel made{peel.symbol, simplified(peel.size), simplified(peel.whole), simplified(peel.tail), {}};
    made.length = simplified(peel.length);
    made.lanes = simplified(peel.lanes);
    if ((varies(peel.length) || !made.tail.is_constant()) && !made.size.is_constant()) {
      made.versions =
          varies(peel.length) ? versions_of(made, bounds(made.size, ranges_)) : versions_of(made, ranges_);
      const auto [low, high] = SizeRange{made.versions.back().low, made.versions.front().high};
      ranges_[peel.symbol] = {static_cast<double>(low), static_cast<double>(high)};
      if (low == high) known_[peel.symbol] = low;
      rewrite(peel.body, low == high ? out : made.body);
      if (low != high) out.push_back({std::move(made)});
      return;
    }
    if (made.size.is_constant() || made.tail.is(0) || bounds(made.size, ranges_).high < made.whole.value()) {
      known_[peel.symbol] = made.size.is_constant() ? made.size : made.tail.is(0) ? made.whole : made.tail;
      return rewrite(peel.body, out);
    }
    ranges_[peel.symbol] = {made.tail.value(), made.whole.value()};
    for (const Formula& size : {made.whole, made.tail})
      made.versions.push_back({size.integer(), size.integer()});
    rewrite(peel.body, made.body);
    out.push_back({std::move(made)});
  }

  void rewrite(const Branch& branch, Block& out) {
    Branch made{simplified(branch.condition), simplified(branch.share), {}, {}};
    if (branch.alarm) made.alarm = simplified(*branch.alarm);
    if (made.condition.is_constant() && !made.alarm) {
      return rewrite(made.condition.is(0) ? branch.otherwise : branch.then, out);
    }
    rewrite(branch.then, made.then);
    rewrite(branch.otherwise, made.otherwise);
    out.push_back({std::move(made)});
  }

  void rewrite(const Store& store, Block& out) const {
    const Value value = map_leaves(store.value, [&](const Value& leaf) {
      if (leaf.op() == ValueOp::Index) return Value::index(simplified(leaf.formula()));
      return leaf.op() == ValueOp::Load ? Value::load(simplified(leaf.access())) : leaf;
    });
    out.push_back({Store{.label = store.label,
                         .target = simplified(store.target),
                         .value = value,
                         .reducer = store.reducer,
                         .instruction = store.instruction}});
  }

  void rewrite(const Fold& fold, Block& out) const {
    out.push_back({Fold{simplified(fold.value), fold.reducer, simplified(fold.threads), fold.exchange}});
  }

  void rewrite(const Prefetch& fetch, Block& out) const {
    out.push_back({Prefetch{fetch.buffer, simplified(fetch.offset), simplified(fetch.elements)}});
  }

  static void rewrite(const Barrier& barrier, Block& out) { out.push_back({barrier}); }
  static void rewrite(const std::variant<Let, EndCopies>&, Block&) {
    internal_error("only later passes make these statements");
  }

  const LoopNest& result_;
  Bindings known_;
  Ranges ranges_;
};

}  // namespace

LoopNest specialize(const LoopNest& nest, const Bindings& knobs) {
  LoopNest result{nest.buffers, std::vector<Region>(nest.prepare.size()),
                  std::vector<Region>(nest.compute.size()), nest.sizes};
  Rewriter with_knobs = substitution(knobs);
  for (Buffer& buffer : result.buffers) {
    // A thread's or a block's own memory has room for the largest sizes, so that its strides are numbers.
    for (Formula& size : buffer.shape)
      size = is_global(buffer.scope) ? with_knobs(size) : at_largest(with_knobs(size));
    buffer.copies = with_knobs(buffer.copies);
  }
  std::set<std::string> used;
  const std::vector<const Region*> from = nest.regions();
  const std::vector<Region*> to = result.regions();
  for (size_t r = 0; r < from.size(); ++r) {
    to[r]->name = from[r]->name;
    Specializer(result, knobs).rewrite(from[r]->body, to[r]->body);
    used.merge(buffers_used(to[r]->body));
  }
  std::erase_if(result.buffers, [&](const Buffer& buffer) {
    return !is_global(buffer.scope) && !used.contains(buffer.name);
  });
  verify(result, {});
  return result;
}

}  // namespace runnel
