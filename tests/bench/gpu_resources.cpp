#include <fmt/format.h>

#include "engine/backend/backend.h"
#include "engine/measure/builder.h"
#include "engine/support/statistics.h"
#include "engine/target/target.h"
#include "tests/bench/gpu_commands.h"
#include "tests/support/gpu_figures.h"
#include "tests/support/workloads.h"

namespace runnel::bench {
namespace {

/// Half are layers of real networks, and half the small misfits of the tests.
Computation pick_computation(size_t number, std::mt19937_64& random) {
  constexpr std::array kLayers{"dense:m=197,n=768,k=3072",
                               "matmul:b=12,m=128,n=128,k=64",
                               "conv2d:c=64,h=56,w=56,k=64,r=3,pad=1",
                               "conv2d:c=1024,h=14,w=14,k=256,r=1",
                               "conv2d:c=144,h=56,w=56,k=144,r=3,pad=1,groups=144",
                               "softmax:m=1536,n=128",
                               "dense:m=128,n=768,k=768,type=float16",
                               "conv2d:c=128,h=28,w=28,k=128,r=3,pad=1,type=float16"};
  const std::vector<std::string>& kinds = testing::computation_kinds();
  return number % 2 == 0 ? testing::operator_task(kLayers[number / 2 % kLayers.size()])
                         : testing::awkward_computation(kinds[number / 2 % kinds.size()], random);
}

}  // namespace

int gpu_resources(const Options& options) {
  const Target target = gpu_preset(options.preset);
  check_compilable(target);
  std::mt19937_64 random(0);
  std::vector<LoopNest> nests;
  std::vector<GpuResources> predicted;
  for (size_t number = 0; number < options.schedules; ++number) {
    const SearchSpace space(pick_computation(number, random), target, false);
    const Schedule schedule = space.random_schedule(random() % space.sketch_count(), random).value();
    nests.push_back(space.concrete_nest(schedule));
    predicted.push_back({testing::largest_figure(space, schedule, &StatementProfile::kernel_registers), 0,
                         testing::largest_figure(space, schedule, &StatementProfile::shared_bytes)});
  }
  const std::vector<Build> builds = build_all(nests, target);

  size_t equal = 0;
  size_t dynamic = 0;
  size_t spilling = 0;
  std::vector<double> ratios;
  std::vector<double> errors;
  for (size_t b = 0; b < builds.size(); ++b) {
    const std::optional<KernelImage>& image = builds[b].image;
    if (!image) {
      fmt::print("schedule {} does not compile: {}\n{}\n", b, builds[b].error, source_of(nests[b], target));
      continue;
    }
    const int64_t shared = testing::compiled_shared_bytes(*image);
    if (shared != predicted[b].static_shared_bytes) {
      fmt::print("schedule {}: {} shared bytes, and the formula gives {}\n{}\n", b, shared,
                 predicted[b].static_shared_bytes, source_of(nests[b], target));
    }
    equal += shared == predicted[b].static_shared_bytes ? 1 : 0;
    dynamic += shared > image->resources.static_shared_bytes ? 1 : 0;
    spilling += image->resources.spill_bytes > 0 ? 1 : 0;
    ratios.push_back(static_cast<double>(predicted[b].registers) /
                     static_cast<double>(image->resources.registers));
    errors.push_back(std::abs(ratios.back() - 1));
  }
  fmt::print("{} of {} legal schedules compile for {}\n", ratios.size(), builds.size(), target.description());
  fmt::print("shared memory equals the formula's in {}, of which {} get it at launch\n{} spill registers\n",
             equal, dynamic, spilling);
  if (ratios.empty()) return 1;
  std::ranges::sort(ratios);
  fmt::print(
      "estimated over real registers: median {:.2f}, from {:.2f} to {:.2f} for the middle 80%; median error "
      "{:.0f}%\n",
      median(ratios), ratios[ratios.size() / 10], ratios[ratios.size() * 9 / 10], 100 * median(errors));
  return equal == builds.size() ? 0 : 1;
}

}  // namespace runnel::bench
