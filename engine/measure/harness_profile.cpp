// The part of `Harness` that watches a kernel run.

#include "engine/measure/event_counters.h"
#include "engine/measure/harness.h"
#include "engine/measure/sampler.h"
#include "engine/support/error.h"
#include "engine/support/stopwatch.h"

namespace runnel {
namespace {

/// Setting the caches up can take far longer than a short kernel, so sampling may go on until it has these.
constexpr size_t kEnoughSamples = 1000;
constexpr double kLongestSamplingS = 1;
constexpr double kCountingS = 0.03;

struct Runs {
  int64_t count = 0;
  double total_ms = 0;
};

/// Counting inside each work item leaves out the threads' waiting.
void run_counted(Kernel& kernel, const std::vector<void*>& parameters, EventCounters& counters) {
  struct Call {
    device_function* function;
    void* const* parameters;
    EventCounters* counters;
  };
  for (device_launch launch : kernel.launches_of_run()) {
    Call call{launch.function, parameters.data(), &counters};
    launch.function = [](void* const* wrapped, int64_t item, void* scratch) {
      const Call& real = *static_cast<const Call*>(wrapped[0]);
      const auto work = [&] { real.function(real.parameters, item, scratch); };
      real.counters->count(std::cref(work));
    };
    kernel.start({&launch, 1}, std::vector<void*>{&call});
  }
}

}  // namespace

KernelSamples Harness::profile(double seconds) {
  ensure(!slots_.empty() && device_.shares_host_memory(), "there is no CPU kernel to sample");
  const LoadedKernel& loaded = slots_.front();
  const std::vector<pid_t> threads = own_threads();
  const auto repeat = [&](const std::function<void()>& run, const std::function<bool(double)>& goes_on) {
    const std::function<double()> timed_run = device_.record_timed(run);
    Runs runs;
    for (const Stopwatch watch; runs.count == 0 || goes_on(watch.seconds()); ++runs.count) {
      set_caches_up(loaded);
      runs.total_ms += timed_run();
    }
    return runs;
  };

  KernelSamples samples{.threads = static_cast<int>(threads.size())};
  {
    Sampler sampler(threads);
    const auto run_sampled = [&] {
      sampler.resume();
      loaded.kernel->run(loaded.parameters);
      sampler.pause();
    };
    const Runs runs = repeat(run_sampled, [&](double spent_s) {
      return spent_s < (sampler.count() < kEnoughSamples ? kLongestSamplingS : seconds);
    });
    samples.runs = runs.count;
    samples.lost_share = sampler.lost_share(runs.total_ms);
    const auto origin = reinterpret_cast<uintptr_t>(loaded.kernel->launches_of_run().front().function);
    for (const auto& [address, count] : sampler.take_addresses())
      samples.by_offset[static_cast<int64_t>(address - origin)] = count;
  }

  EventCounters counters(hardware_events(), threads);
  Runs counted;
  if (counters.is_granted()) {
    counted = repeat([&] { run_counted(*loaded.kernel, loaded.parameters, counters); },
                     [](double spent_s) { return spent_s < kCountingS; });
  }
  samples.counts = counters.counts(counted.count);
  return samples;
}

}  // namespace runnel
