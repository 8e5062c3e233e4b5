#include "tests/bench/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>

#include "engine/runtime/device.h"
#include "engine/runtime/pool.h"
#include "engine/support/error.h"
#include "engine/support/stopwatch.h"
#include "engine/target/host_cpu.h"

namespace runnel::bench {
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

int report_limits(int threads) {
  constexpr int64_t kMemoryFloats = int64_t{1} << 27;
  const Target target = probe_host_cpu(threads);
  const int64_t in_step = int64_t{kChains} * target.isa().lanes;
  const std::unique_ptr<Device> device = open_device(probe_host_cpu(1));
  const DeviceMemory data = device->allocate(kMemoryFloats);
  device->fill(data.get(), kMemoryFloats, 0);
  const std::unique_ptr<pool, void (*)(pool*)> team(pool_create(threads), pool_destroy);
  if (!team) throw SystemError("cannot start the threads");

  // Billions of floats a second, at best in half a second.
  const auto rate = [&](Loop* loop, int64_t floats) {
    const int64_t steps = floats / threads / in_step;
    const std::function job = [&](int64_t part) {
      ensure(loop(data.get() + part * steps * in_step, steps) >= 0, "the sums went wrong");
    };
    double best = 0;
    for (const Stopwatch total; total.seconds() < 0.5;) {
      const Stopwatch watch;
      pool_run(
          team.get(), threads,
          [](const void* context, int64_t part, int) { (*static_cast<decltype(&job)>(context))(part); },
          &job);
      best = std::max(best, static_cast<double>(steps * in_step * threads) / watch.seconds() / 1e9);
    }
    return best;
  };
  const int lanes = target.isa().lanes;
  const double multiply_adds = rate(loop_for<false>(lanes), kMemoryFloats);
  const double from_cache =
      rate(loop_for<true>(lanes), std::min(target.last_cache_bytes() / 16, kMemoryFloats));
  fmt::print("{{\"gflops\": {:.1f}, \"cache_gb_s\": {:.1f}, \"memory_gb_s\": {:.1f}}}\n", 2 * multiply_adds,
             4 * from_cache, 4 * rate(loop_for<true>(lanes), kMemoryFloats));
  return 0;
}

}  // namespace runnel::bench
