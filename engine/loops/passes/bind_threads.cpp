// A GPU numbers its blocks, and the threads in a block. The counters of a fused loop are the digits of such a
// number. The iterations of a cooperative loop are "slots", which the threads of a block take in turns.
#include "engine/loops/passes/editing.h"

namespace runnel::passes {
namespace {

/// With a fixed count of turns, the compiler starts several loads before it waits for the first.
constexpr int64_t kMaxUnrolledTurns = 8;
/// A column's turns cost one instruction each, and no register if the copies are asynchronous.
constexpr int64_t kMaxUnrolledRows = 32;
/// By columns, some threads may sit idle. That is worth this many times the turns.
constexpr int64_t kMaxExtraTurns = 2;

constexpr const char* kThreadNumber = "$thread";
constexpr const char* kSlot = "$slot";

/// A loop that binds `symbol` to `first`, `first + step` and so on, while that is below `count`.
Loop strided_loop(const std::string& var, const std::string& symbol, const Formula& first, int64_t step,
                  const Formula& count, int64_t unroll, const Block& body) {
  Counter turn = Counter::whole(var, ceil_div(count, step));
  turn.unroll = min(at_largest(turn.extent), unroll);
  const Let bound{{{symbol, turn.symbol() * step + first, turn.extent * step}},
                  only_if(always_divides(step, count) ? 1 : less(Formula::symbol(symbol), count), body)};
  return {LoopKind::Serial, {turn}, {{bound}}};
}

// Taking a slot apart costs far more than a copy. So where it can, a thread keeps its column and walks down
// the rows: its addresses then differ by constants. The rows are the longest counter but the last.
Loop dealt_out(const Loop& loop, const Formula& member, int64_t threads) {
  const Formula slot = Formula::symbol(kSlot);
  const auto in_turns = [&](const Formula& slots, const Block& body) {
    return strided_loop("$turn", kSlot, member, threads, slots, kMaxUnrolledTurns, body);
  };
  if (varies(loop.extent())) return in_turns(loop.extent(), iteration_of(loop, slot));
  Loop across{loop.kind, loop.counters, {}};
  const auto longest =
      std::ranges::max_element(across.counters.begin(), across.counters.end() - 1, {},
                               [](const Counter& counter) { return counter.extent.integer(); });
  const Counter down = std::move(*longest);
  across.counters.erase(longest);
  const int64_t rows = down.extent.integer();
  const int64_t columns = across.extent().integer();
  const int64_t abreast = std::clamp<int64_t>(threads / columns, 1, rows);
  const int64_t turns = ceil_div(rows * columns, threads).integer();
  const int64_t turns_by_columns = (ceil_div(rows, abreast) * ceil_div(columns, threads)).integer();
  if (columns == 1 || turns == 1 || turns_by_columns > kMaxExtraTurns * turns) {
    return in_turns(rows * columns, iteration_of(loop, slot));
  }
  bool is_asynchronous = false;
  for_each<Store>(loop.body, [&](const Store& store) { is_asynchronous |= store.asynchronous; });
  const Block row = only_if(down.trips == down.extent ? 1 : less(down.symbol(), down.trips), loop.body);
  across.body = {{strided_loop(down.var + ".row", down.var, abreast == 1 ? 0 : floor_div(slot, columns),
                               abreast, rows, is_asynchronous ? kMaxUnrolledRows : kMaxUnrolledTurns, row)}};
  return in_turns(abreast * columns, iteration_of(across, abreast == 1 ? slot : mod(slot, columns)));
}

}  // namespace

void bind_threads(LoopNest& nest) {
  for (Region* region : nest.regions()) {
    const Formula team = team_size(region->body), thread = Formula::symbol(kThreadNumber);
    const Formula member =
        team.is(1) || team != extent_of(region->body, LoopKind::Thread) ? mod(thread, team) : thread;
    for_each<Loop>(region->body, [&](Loop& loop) {
      if (loop.kind == LoopKind::Cooperative) loop = dealt_out(loop, member, team.integer());
      if (loop.kind != LoopKind::Block && loop.kind != LoopKind::Thread) return;
      const Counter number =
          Counter::whole(loop.kind == LoopKind::Block ? "$block" : kThreadNumber, loop.extent());
      loop = {loop.kind, {number}, iteration_of(loop, number.symbol())};
    });
  }
}

}  // namespace runnel::passes
