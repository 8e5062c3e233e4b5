// A thread that works on adjacent elements, in an unrolled loop, moves them in one access: it loads each run
// into registers before the loop, and stores its results after it.

#include <bit>

#include <set>
#include "engine/formula/rewrite.h"
#include "engine/loops/passes/editing.h"
#include "engine/loops/passes/passes.h"
#include "engine/schedule/structure.h"

namespace runnel::passes {
namespace {

class RunVectorizer {
 public:
  RunVectorizer(LoopNest& nest, const Block& region) : nest_(nest), ranges_(ranges_in(region)) {}

  void rewrite(Block& block) {
    Block made;
    for (Statement& statement : block) {
      for (Block* inner : blocks_in(statement)) rewrite(*inner);
      const auto* loop = std::get_if<Loop>(&statement.node);
      const Block parts = loop != nullptr && is_run(*loop) ? vectorized(*loop) : Block{std::move(statement)};
      made.insert(made.end(), parts.begin(), parts.end());
    }
    block = std::move(made);
  }

 private:
  /// A run that divides its axis is either whole or empty.
  static bool is_run(const Loop& loop) {
    const Counter& lanes = loop.counters.front();
    return loop.kind == LoopKind::Unrolled && lanes.stride.is(1) && !lanes.extent.is(1) &&
           std::has_single_bit(static_cast<uint64_t>(lanes.extent.integer())) &&
           (lanes.trips == lanes.extent || always_divides(lanes.extent, lanes.length));
  }

  Block vectorized(Loop loop) {
    Counter& lanes = loop.counters.front();
    const Formula trips = std::exchange(lanes.trips, lanes.extent);
    Block before, after;
    std::set<std::string> written;
    // What lies in a loop or a branch further in stays as it is.
    for (Statement& statement : loop.body) {
      auto* store = std::get_if<Store>(&statement.node);
      if (store == nullptr || store->asynchronous || store->width > 1) continue;
      written.insert(store->target.tensor);
      store->value = map_loads(store->value, [&](const Access& read) {
        return Value::load(is_global(nest_.buffer(read.tensor).scope) && !written.contains(read.tensor)
                               ? through_registers(read, lanes, false, before)
                               : read);
      });
      const Buffer& target = nest_.buffer(store->target.tensor);
      if (!store->reducer &&
          (is_global(target.scope) || (target.scope == Scope::Shared && target.takes_vectors)))
        store->target = through_registers(store->target, lanes, true, after);
    }
    return only_if(trips == lanes.extent ? 1 : less(0, trips), joined({before, {{loop}}, after}));
  }

  /// If the lanes of `access` are one aligned run: their registers, whose copies from or to memory go to
  /// `copies`.
  Access through_registers(const Access& access, const Counter& lanes, bool stores, Block& copies) {
    const Buffer memory = nest_.buffer(access.tensor);
    const int64_t length = lanes.extent.integer(),
                  width = std::min(length, kGpuVectorBytes / size_of(memory.type));
    if (access.mentions(kGathered) || !is_one_vector(access, memory.shape, lanes.var, length, ranges_))
      return access;
    const std::string name = nest_.unused_name(access.tensor + "_run");
    nest_.buffers.push_back({.name = name,
                             .shape = {length},
                             .scope = Scope::Register,
                             .takes_vectors = true,
                             .type = memory.type});
    for (int64_t first = 0; first < length; first += width) {
      const Access far = map_formulas(Value::load(access), substitution({{lanes.var, first}})).access(),
                   near{name, {first}};
      copies.push_back({Store{name + ".copy" + std::to_string(first),
                              stores ? far : near,
                              Value::load(stores ? near : far),
                              {},
                              width}});
    }
    return {name, {lanes.symbol()}};
  }

  LoopNest& nest_;
  Ranges ranges_;
};

}  // namespace

void vectorize_runs(LoopNest& nest) {
  for (Region& region : nest.compute) RunVectorizer(nest, region.body).rewrite(region.body);
}

}  // namespace runnel::passes
