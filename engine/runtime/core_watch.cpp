#include "engine/runtime/core_watch.h"

#include <algorithm>
#include <ctime>
#include <thread>

#include "engine/runtime/c/pool.h"
#include "engine/support/stopwatch.h"

namespace runnel {
namespace {

/// About the longest that a thread waits for its turn beside one busy program.
constexpr double kTimeSliceMs = 4;
/// A thread that runs for most of this time has its core.
constexpr double kGlanceMs = 0.01;

double clock_ms(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return 1e3 * static_cast<double>(now.tv_sec) + 1e-6 * static_cast<double>(now.tv_nsec);
}

void glance() {
  for (const Stopwatch watch; watch.milliseconds() < kGlanceMs;) continue;
}

/// A sandbox may count a thread's time in ticks of many milliseconds.
bool thread_clocks_are_fine() {
  const auto advances = [] {
    const double before = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    glance();
    return clock_ms(CLOCK_THREAD_CPUTIME_ID) > before;
  };
  // NOLINTNEXTLINE(misc-redundant-expression): one advance may be a tick.
  static const bool are_fine = advances() && advances();
  return are_fine;
}

}  // namespace

CoreWatch::CoreWatch(const Device& device)
    : pool_(device.shares_host_memory() && thread_clocks_are_fine()
                ? static_cast<pool*>(device.driver().queue)
                : nullptr) {
  if (pool_ != nullptr) pool_hold(pool_, 1);
}

CoreWatch::~CoreWatch() {
  if (pool_ != nullptr) pool_hold(pool_, 0);
}

// Each thread's own clock is read on the outside, so that the reading never counts as a loss.
std::vector<double> CoreWatch::lost_ms(int threads, bool is_before) const {
  std::vector<double> lost(static_cast<size_t>(threads));
  for (int thread = 0; thread < threads; ++thread) {
    const double earlier_ms = clock_ms(CLOCK_MONOTONIC);
    const double own_ms = 1e-6 * static_cast<double>(pool_thread_nanoseconds(pool_, thread));
    lost[static_cast<size_t>(thread)] = (is_before ? clock_ms(CLOCK_MONOTONIC) : earlier_ms) - own_ms;
  }
  return lost;
}

// The others take over the share of a thread that has lost its core, but they wait for the item in its hands.
double CoreWatch::delay_of(const std::function<void()>& work, bool needs_helpers) const {
  const int threads = pool_ == nullptr ? 0 : needs_helpers ? pool_size(pool_) : 1;
  const std::vector<double> before = lost_ms(threads, true);
  work();
  const std::vector<double> after = lost_ms(threads, false);
  double shared_ms = 0;
  double awaited_ms = 0;
  for (size_t thread = 0; thread < before.size(); ++thread) {
    const double lost = std::max(after[thread] - before[thread], 0.0);
    shared_ms += lost / threads;
    awaited_ms = std::max(awaited_ms, std::min(lost, kTimeSliceMs));
  }
  return std::max(shared_ms, awaited_ms);
}

// Two threads that each share a core with another program can take their turns in perfect alternation. A
// short sleep shifts the caller's turns.
void CoreWatch::await_cores(double most_ms) const {
  const Stopwatch total;
  Stopwatch since_sleep;
  while (delay_of(glance) > kGlanceMs / 2 && total.milliseconds() < most_ms) {
    if (since_sleep.milliseconds() < kTimeSliceMs / 4) continue;
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(kTimeSliceMs / 8));
    since_sleep = {};
  }
}

}  // namespace runnel
