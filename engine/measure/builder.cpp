#include "engine/measure/builder.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "engine/codegen/codegen.h"
#include "engine/support/stopwatch.h"
#include "engine/target/host_cpu.h"

namespace runnel {

std::vector<Build> build_all(const std::vector<LoopNest>& nests, const Target& target) {
  std::vector<Build> builds(nests.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < nests.size(); index = next++) {
      const Stopwatch watch;
      try {
        builds[index].image = compile(nests[index], target);
      } catch (const CompileError& error) {
        builds[index].error = error.what();
      }
      builds[index].milliseconds = watch.milliseconds();
    }
  };
  std::vector<std::future<void>> threads(std::min(allowed_cores().size(), nests.size()));
  for (std::future<void>& thread : threads) thread = std::async(std::launch::async, work);
  for (std::future<void>& thread : threads) thread.get();
  return builds;
}

}  // namespace runnel
