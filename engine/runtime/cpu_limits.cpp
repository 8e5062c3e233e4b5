#include <algorithm>
#include <cstring>
#include <functional>

#include "engine/runtime/c/pool.h"
#include "engine/runtime/core_watch.h"
#include "engine/runtime/device.h"
#include "engine/support/error.h"
#include "engine/support/stopwatch.h"

namespace runnel {
namespace {

/// Enough independent sums to fill every pipe, and few enough to stay in registers.
constexpr int kChains = 12;

/// Adds `steps` products to each chain. With `Reads`, each factor is the next vector of `data`.
template <class Vector, bool Reads>
[[gnu::always_inline]] inline float multiply_add(const float* data, int64_t steps) {
  Vector sums[kChains];
  Vector factor;
  std::memcpy(&factor, data, sizeof factor);
  const Vector other = factor;
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = factor + static_cast<float>(chain);
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int chain = 0; chain < kChains; ++chain) {
      if (Reads)
        std::memcpy(&factor, data + (step * kChains + chain) * (sizeof factor / sizeof(float)),
                    sizeof factor);
      sums[chain] = sums[chain] * other + factor;
    }
  }
  float total = 0;
  for (const Vector& sum : sums) total += sum[0];
  return total;
}

using Loop = float(const float* data, int64_t steps);
using Four = float __attribute__((vector_size(16)));
using Eight = float __attribute__((vector_size(32)));
using Sixteen = float __attribute__((vector_size(64)));

template <bool Reads>
float narrow_loop(const float* data, int64_t steps) {
  return multiply_add<Four, Reads>(data, steps);
}
#if defined(__x86_64__)
template <bool Reads>
[[gnu::target("avx2,fma")]] float avx2_loop(const float* data, int64_t steps) {
  return multiply_add<Eight, Reads>(data, steps);
}
template <bool Reads>
[[gnu::target("avx512f")]] float avx512_loop(const float* data, int64_t steps) {
  return multiply_add<Sixteen, Reads>(data, steps);
}
#endif

template <bool Reads>
Loop* loop_for([[maybe_unused]] int lanes) {
#if defined(__x86_64__)
  if (lanes > 4) return lanes == 8 ? avx2_loop<Reads> : avx512_loop<Reads>;
#endif
  return narrow_loop<Reads>;
}

}  // namespace

void run_on_pool(const Device& cpu, int64_t count, const std::function<void(int64_t)>& job) {
  const auto call = [](const void* context, int64_t number, int) {
    (*static_cast<decltype(&job)>(context))(number);
  };
  pool_run(static_cast<pool*>(cpu.driver().queue), count, call, &job);
}

// A rate is that of the best pass. Each is far shorter than a time slice, so that some have all cores even on
// a busy machine.
DeviceLimits measure_cpu_limits(Device& cpu, const Target& target, double seconds, bool bandwidths) {
  constexpr int64_t kStepsInPass = 1 << 17;
  constexpr int64_t kMemoryFloatsForThread = int64_t{1} << 19;
  constexpr double kMaxWaitS = 0.04;
  const int threads = target.cpu.threads;
  const int lanes = target.isa().lanes;
  const int64_t in_step = int64_t{kChains} * lanes;
  const int64_t memory_floats = bandwidths ? threads * kMemoryFloatsForThread : 0;
  // Half of each cache. Other cores share the last one, so there it is enough to overflow the one before.
  const int64_t l2_floats = threads * target.cpu.l2_bytes / 8;
  const std::array spans{threads * target.cpu.l1_bytes / 8, l2_floats,
                         std::max(std::min(6 * l2_floats, target.cpu.l3_bytes / 8), l2_floats)};
  const size_t bytes =
      static_cast<size_t>(std::max({memory_floats, spans[0], spans[2], threads * in_step})) * sizeof(float);
  const DeviceMemory data = cpu.allocate(bytes);
  const Device::Bytes all(static_cast<std::byte*>(data.get()), bytes);
  cpu.fill(all, 0);
  const CoreWatch cores(cpu);

  // Billions of floats a second. Each thread takes `steps` for `repeats` times, and the threads start `apart`
  // floats apart.
  const auto rate = [&](Loop* loop, int64_t steps, int64_t apart, int64_t repeats, double duration_s,
                        bool is_cold) {
    const std::function job = [&](int64_t part) {
      for (int64_t repeat = 0; repeat < repeats; ++repeat)
        ensure(loop(static_cast<const float*>(data.get()) + part * apart, steps) >= 0, "the sums went wrong");
    };

    double best = 0;
    double waited_s = 0;
    for (const Stopwatch total; best == 0 || total.seconds() < duration_s + std::min(waited_s, kMaxWaitS);) {
      if (is_cold) cpu.evict({all.first(static_cast<size_t>(threads * apart) * sizeof(float))});
      const Stopwatch wait;
      cores.await_cores(1e3 * kMaxWaitS);
      waited_s += wait.seconds();
      const Stopwatch watch;
      run_on_pool(cpu, threads, job);
      best = std::max(best, static_cast<double>(repeats * steps * in_step * threads) / watch.seconds() / 1e9);
    }
    return best;
  };
  const auto bandwidth = [&](int64_t span, double duration_s, bool is_cold) {
    const int64_t steps = std::max<int64_t>(span / threads / in_step, 1);
    const int64_t repeats = is_cold ? 1 : 1 + kStepsInPass / 8 / steps;
    return sizeof(float) * rate(loop_for<true>(lanes), steps, steps * in_step, repeats, duration_s, is_cold);
  };
  DeviceLimits limits{2 * rate(loop_for<false>(lanes), kStepsInPass, 0, 1, seconds, false)};
  for (size_t level = 0; level < spans.size(); ++level)
    limits.cache_gb_s[level] = bandwidth(spans[level], seconds / 4, false);
  // The data is flushed, as a kernel's cold weights are.
  if (bandwidths) limits.memory_gb_s = bandwidth(memory_floats, seconds, true);
  return limits;
}

}  // namespace runnel
