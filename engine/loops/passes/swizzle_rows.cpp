// Shared memory serves 8 runs of 16 bytes at once, if they lie in different banks. A warp reads the same run
// of 8 rows, and where a row has 8 runs those would all meet in one place. So row r keeps its run c at c xor
// r. A row of 4 runs shares its line with the next, and has c xor r / 2; an odd number of runs needs nothing.

#include <numeric>

#include "engine/formula/digits.h"
#include "engine/loops/passes/editing.h"
#include "engine/loops/passes/passes.h"

namespace runnel::passes {

void swizzle_rows(LoopNest& nest) {
  constexpr int64_t kRunsInLine = 8;
  for (Region& region : nest.compute) {
    const Ranges ranges = ranges_in(region.body);
    map_accesses(region.body, [&](Access access) {
      const Buffer& buffer = nest.buffer(access.tensor);
      if (!buffer.swizzled) return access;
      const int64_t run = kGpuVectorBytes / size_of(buffer.type);
      const int64_t turns = std::gcd(buffer.shape.back().integer() / run, kRunsInLine);
      const Formula key = mod(floor_div(access.indices.end()[-2], kRunsInLine / turns), turns);
      Formula& column = access.indices.back();
      // The part of the column that no key reaches stays outside, where it can become a constant.
      const Formula runs = floor_div(column, run);
      column =
          regrouped((floor_div(runs, turns) * turns + Formula::make(Op::Xor, {mod(runs, turns), key})) * run +
                        mod(column, run),
                    ranges);
      return access;
    });
  }
  for (Buffer& buffer : nest.buffers) buffer.swizzled = false;
}

}  // namespace runnel::passes
