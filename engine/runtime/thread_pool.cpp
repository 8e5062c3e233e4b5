#include "engine/runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>

#include "engine/support/stopwatch.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

constexpr double kSpinMilliseconds = 2;

/// Spins until `ready`, or for the spin time. It yields now and then, in case cores are too few.
template <class Condition>
bool spin_until(Condition ready) {
  constexpr int kSpinsBetweenYields = 2048;
  const Stopwatch watch;
  while (watch.milliseconds() < kSpinMilliseconds) {
    for (int spin = 0; spin < kSpinsBetweenYields; ++spin) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
    std::this_thread::yield();
  }
  return false;
}

void pin(std::jthread& thread, int core) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(core, &mask);
  pthread_setaffinity_np(thread.native_handle(), sizeof mask, &mask);  // Only a hint: a refusal is harmless.
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(static_cast<size_t>(threads)) {
  // Pinning is safe only when the pool has the whole machine: two small pools would choose the same cores.
  if (std::vector<int> cores = allowed_cores(); cores.size() == size()) cores_ = std::move(cores);
  for (size_t thread = 1; thread < size(); ++thread) {
    helpers_.emplace_back([this, thread] { serve(thread); });
    if (!cores_.empty()) pin(helpers_.back(), cores_[thread]);
  }
}

// The scheduler often wakes two threads on one core and takes milliseconds to part them. The caller's
// affinity is not ours to change, so the helper on its core moves to the one that it left.
void ThreadPool::make_room_for_caller() {
  const auto core = std::ranges::find(cores_, sched_getcpu());
  if (core == cores_.begin() || core == cores_.end()) return;
  std::swap(*core, cores_.front());
  pin(helpers_[static_cast<size_t>(core - cores_.begin()) - 1], *core);
}

ThreadPool::~ThreadPool() {
  job_ = nullptr;
  announce();
}

void ThreadPool::run(int64_t tasks, const Job& job) {
  if (tasks == 1) return job(0, 0);
  const auto threads = static_cast<int64_t>(size());
  for (int64_t thread = 0; thread < threads; ++thread) {
    Share& share = shares_[static_cast<size_t>(thread)];
    share.next.store((tasks * thread + threads - 1) / threads, std::memory_order_relaxed);
    share.end = (tasks * (thread + 1) + threads - 1) / threads;
  }
  make_room_for_caller();
  job_ = &job;
  busy_helpers_.store(helpers_.size(), std::memory_order_relaxed);
  announce();
  work(0);
  while (!spin_until([&] { return busy_helpers_.load(std::memory_order_acquire) == 0; })) continue;
}

void ThreadPool::announce() {
  generation_.fetch_add(1);
  generation_.notify_all();
}

void ThreadPool::serve(size_t thread) {
  for (uint32_t seen = 0;; ++seen) {
    if (!spin_until([&] { return generation_.load(std::memory_order_acquire) != seen; })) {
      generation_.wait(seen);
    }
    if (job_ == nullptr) return;
    work(thread);
    busy_helpers_.fetch_sub(1, std::memory_order_release);
  }
}

void ThreadPool::work(size_t thread) {
  for (size_t offset = 0; offset < size(); ++offset) {
    Share& share = shares_[(thread + offset) % size()];
    for (int64_t task = 0; (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
      (*job_)(task, thread);
    }
  }
}

}  // namespace runnel
