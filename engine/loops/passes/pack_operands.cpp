// A packed copy has one dimension for each loop that moves the operand, in the loops' own order. So the
// stage reads it from front to back, whatever the layout of the original. On a GPU the loops are the stage's
// whole axes, so that schedules with any tiles can share the copy.
#include "engine/formula/rewrite.h"
#include "engine/loops/passes/editing.h"
#include "engine/schedule/structure.h"

namespace runnel::passes {
namespace {

/// What is to open the body of each of a stage's loops, from the innermost loop outward.
using Openings = std::map<size_t, Block, std::greater<>>;

/// The loops from `from` inward read one contiguous strip, perhaps many times. The next strip is asked for
/// evenly over all their steps, so that memory works for as long as the arithmetic does.
void prefetch_next_strip(const LoopNest& nest, const std::vector<Loop>& loops, Access element, size_t from,
                         Openings& openings) {
  Formula strip = 1;
  Formula step = 0;
  Formula steps = 1;
  std::optional<size_t> innermost;
  for (size_t position = from; position < loops.size(); ++position) {
    const Counter& counter = loops[position].counters.front();
    if (element.mentions(counter.var)) strip *= counter.extent;
    std::ranges::replace(element.indices, counter.symbol(), 0);
    if (loops[position].in_registers()) continue;
    // A short input may fill only a few of the tiles that would share the strip.
    const Formula turns = varies(counter.length) ? counter.trips : counter.extent;
    step = step * turns + counter.symbol();
    steps *= turns;
    innermost = position;
  }
  if (!innermost) return;
  const Formula each = ceil_div(strip, steps);
  openings[*innermost].push_back(
      {Prefetch{element.tensor, nest.offset_of(element) + strip + step * each, each}});
}

/// A copy for plain arithmetic is widened once if it is made in each run. An instruction's floats are rounded
/// as they are packed, and its integers widened only in registers.
DataType packed_type(DataType stored, const MatrixInstruction* instruction, bool ahead) {
  if (instruction != nullptr) return is_floating(stored) ? instruction->w : stored;
  return ahead ? stored : copy_type(stored);
}

void make_serial(Loop& loop) {
  if (loop.in_registers()) loop.kind = LoopKind::Serial;
}

/// The loops end in the lanes and the group within each. This reads a vector for each term of the group
/// instead, and stores them all in turn. The copy has room for whole vectors, so only the read needs a mask.
Value interleave_vectors(std::vector<Loop>& loops, Access read) {
  std::ranges::for_each(loops, make_serial);
  std::swap(loops.back(), loops.end()[-2]);
  loops.end()[-2].kind = LoopKind::Unrolled;
  loops.back().kind = LoopKind::Vector;
  Counter& lanes = loops.back().counters.front();
  lanes.trips = lanes.extent;
  for (size_t d = 0; d < read.indices.size(); ++d)
    read.checked |= mentions(read.indices[d], lanes.var) ? 1U << d : 0;
  return Value::load(std::move(read));
}

/// The loops over all that the stage reads in the life of one copy. Without tiles, each row has a GPU block.
std::vector<Loop> reading_loops(const Placement& placement, const PlacedStage& stage, const Pack& pack) {
  constexpr int64_t kBlockThreads = 128;
  const ScheduledStage& scheduled = *stage.scheduled;
  if (!pack.loop.empty())
    return {stage.loops.begin() + static_cast<ptrdiff_t>(scheduled.position_of(pack.loop)) + 1,
            stage.loops.end()};
  std::vector<Loop> loops = placement.loops_outside(scheduled);
  loops.insert(loops.end(), stage.loops.begin(), stage.loops.end());
  if (!pack.untiled) return loops;
  std::vector<Counter> axes;
  for (const Axis& axis : scheduled.stage.all_axes()) axes.push_back(Counter::whole(axis.name, axis.extent));
  return {{LoopKind::Block, {axes.begin(), axes.end() - 1}, {}},
          {LoopKind::Thread, {Counter::whole(kTeamLoop, kBlockThreads)}, {}},
          {LoopKind::Cooperative, {axes.back()}, {}}};
}

/// Has the plain form of `fast` take `written` from the packed copy too, so that no other copy is kept. The
/// two run in the same work item, and have the same lanes.
void share_with_plain_form(LoopNest& nest, const Placement& placement, const PlacedStage& fast,
                           const Access& written, const Access& packed) {
  const PlacedStage& plain = *placement.producer_of(fast.scheduled->fall_back.value().plain_stages.back());
  const size_t from =
      fast.scheduled->site ? 0 : fast.scheduled->position_of(plain.scheduled->site.value().loop) + 1;
  Bindings counters;
  for (const Axis& axis : axes_that_move(fast.scheduled->stage, written)) {
    Formula position = 0, lane = 0;
    for (const Loop& loop : plain.loops) {
      const Counter& counter = loop.counters.front();
      if (counter.axis == plain.qualified(axis.name))
        (loop.kind == LoopKind::Vector ? lane : position) += counter.symbol() * counter.stride;
    }
    for (const Loop& loop : std::span(fast.loops).subspan(from)) {
      const Counter& counter = loop.counters.front();
      if (counter.axis != fast.qualified(axis.name)) continue;
      counters[counter.var] =
          loop.kind == LoopKind::Vector ? lane : mod(floor_div(position, counter.stride), counter.extent);
    }
  }
  Value& term = std::get<Store>(path_of(nest, plain).back().at->node).value;
  term = map_loads(term, [&, own = placement.resolve(plain, written)](const Access& read) {
    return read == own ? map_formulas(Value::load(packed), substitution(counters)) : Value::load(read);
  });
}

}  // namespace

void pack_operands(LoopNest& nest, const Placement& placement, const PlacedStage& stage) {
  const ScheduledStage& scheduled = *stage.scheduled;
  if (scheduled.packs.empty()) return;
  const std::vector<Cursor> path = path_of(nest, stage);
  auto& update = std::get<Store>(path.back().at->node);
  std::string previous = update.target.tensor;  // The copies are listed after the accumulators.
  std::vector<Region> prepared;
  Openings openings;
  const auto read_from_copy = [&](const Value& written) {
    const auto pack = std::ranges::find_if(scheduled.packs, [&](const Pack& each) {
      return std::ranges::count(loads_of(written), each.tensor, &Access::tensor) > 0;
    });
    if (pack == scheduled.packs.end()) return placement.resolve(stage, written);
    const bool ahead = pack->loop.empty();
    Value source = pack->untiled ? written : placement.resolve(stage, written);
    const auto is_dimension = [&](const Counter& at, LoopKind) { return mentions(source, {at.var, 1}); };
    const auto is_needed = [&](const Counter& at, LoopKind kind) {
      return kind == LoopKind::Thread || is_dimension(at, kind);
    };
    std::vector<Loop> loops = only(reading_loops(placement, stage, *pack), is_needed);
    Buffer buffer{nest.unused_name(pack->tensor + "_packed"), {}, ahead ? Scope::Packed : Scope::Local};
    buffer.type =
        pack->type.value_or(packed_type(nest.buffer(pack->tensor).type, scheduled.instruction, ahead));
    const Access element = shape_after(only(loops, is_dimension), buffer);
    nest.buffers.insert(
        std::ranges::find(nest.buffers, std::exchange(previous, buffer.name), &Buffer::name) + 1, buffer);
    if (scheduled.instruction != nullptr && !ahead) {
      source = interleave_vectors(loops, source.access());
    } else {
      for (Loop& loop : loops) {
        if (loop.kind != LoopKind::Vector || scheduled.instruction != nullptr) make_serial(loop);
      }
    }
    const Block copy = nested(loops, {{Store{element.tensor + ".write", element, source}}});
    if (ahead) prepared.push_back({element.tensor, copy});
    if (ahead && scheduled.fall_back)
      share_with_plain_form(nest, placement, stage, written.access(), element);
    if (!ahead) openings[scheduled.position_of(pack->loop)].push_back(copy.front());
    if (!pack->prefetch_loop.empty()) {
      prefetch_next_strip(nest, stage.loops, element, scheduled.position_of(pack->prefetch_loop) + 1,
                          openings);
    }
    return Value::load(pack->untiled ? placement.resolve(stage, element) : element);
  };
  update.value = scheduled.stage.reduces() ? map_leaves(scheduled.stage.term, read_from_copy)
                                           : read_from_copy(scheduled.stage.result);
  for (const auto& [position, opening] : openings) {
    Block& body = path[position].loop().body;
    body.insert(body.begin(), opening.begin(), opening.end());
  }
  nest.prepare.insert(nest.prepare.end(), prepared.begin(), prepared.end());
}

}  // namespace runnel::passes
