#include "engine/loops/tails.h"

#include "engine/loops/placement.h"
#include "engine/support/error.h"

namespace runnel {

std::map<size_t, std::vector<Peel>> peel_tails(std::vector<Loop>& loops, size_t accumulate_from) {
  struct Progress {
    Formula position = 0;
    std::optional<Formula> left;
  };
  std::map<std::string, Progress> axes;
  std::map<size_t, std::vector<Peel>> peels;
  size_t tile_from = accumulate_from;
  for (size_t position = 0; position < loops.size(); ++position) {
    const bool unrolled =
        loops[position].kind == LoopKind::Unrolled || loops[position].kind == LoopKind::Vector;
    if (unrolled) tile_from = std::min(tile_from, position);
    for (Counter& counter : loops[position].counters) {
      Progress& axis = axes[counter.axis];
      if (unrolled && !axis.left) {
        const Formula whole = counter.extent * counter.stride;
        const Formula size = min(whole, counter.length - axis.position);
        const Peel peel{counter.axis + "_left", size, whole, mod(counter.length, whole), {}};
        peels[counter.reduces ? position : tile_from].push_back(peel);
        axis = {0, Formula::symbol(peel.symbol)};
      }
      if (axis.left) {
        counter.trips = min(counter.extent, ceil_div(*axis.left - axis.position, counter.stride));
      }
      axis.position += counter.symbol() * counter.stride;
    }
  }
  return peels;
}

std::vector<Loop> overrun_tails(std::vector<Loop>& loops, size_t accumulate_from) {
  std::map<std::string, std::string> innermost;
  for (const Loop& loop : std::span(loops).subspan(accumulate_from)) {
    for (const Counter& counter : loop.counters) innermost[counter.axis] = counter.var;
  }
  std::vector<Loop> write_back = loops;
  set_trips(loops, [](const Counter& counter) { return counter.reduces; });
  set_trips(write_back, [&](const Counter& counter) {
    ensure(innermost.contains(counter.axis), "an overrunning axis needs a level inside the accumulators");
    return counter.reduces || innermost.at(counter.axis) == counter.var;
  });
  return write_back;
}

}  // namespace runnel
