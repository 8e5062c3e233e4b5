#include "engine/measure/builder.h"

#include "engine/codegen/codegen.h"
#include "engine/support/parallel.h"
#include "engine/support/stopwatch.h"

namespace runnel {

std::vector<Build> build_all(const std::vector<LoopNest>& nests, const Target& target,
                             const std::function<bool()>& should_stop) {
  std::vector<Build> builds(nests.size());
  for_each_on_all_cores(nests.size(), [&](size_t index) {
    if (should_stop && should_stop()) return;
    const Stopwatch watch;
    try {
      builds[index].image = compile(nests[index], target);
    } catch (const CompileError& error) {
      builds[index].error = error.what();
    }
    builds[index].milliseconds = watch.milliseconds();
  });
  return builds;
}

}  // namespace runnel
