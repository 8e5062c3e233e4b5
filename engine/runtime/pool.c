#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { POOL_LINE_BYTES = 64, POOL_SPIN_NANOSECONDS = 2000000, POOL_SPINS_BETWEEN_YIELDS = 2048 };

struct pool_thread {
  _Alignas(POOL_LINE_BYTES) atomic_llong next_task;
  int64_t end_task;
  struct pool* pool;
  pthread_t handle;
  int core; /* -1 unless the threads are pinned. */
};

struct pool {
  _Alignas(POOL_LINE_BYTES) atomic_uint generation;
  void (*job)(const void* context, int64_t task, int thread); /* Null tells the helpers to end. */
  const void* context;
  int size;
  _Alignas(POOL_LINE_BYTES) atomic_uint finished; /* Counts each job of each helper. */
  atomic_int sleepers;
  struct pool_thread threads[];
};

static int64_t pool_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Spins until `counter` is `wanted`, or for the spin time. It yields now and then, in case cores are too few.
 */
static int pool_spin(atomic_uint* counter, unsigned wanted) {
  for (int64_t deadline = 0; deadline == 0 || pool_clock() < deadline; sched_yield()) {
    for (int spin = 0; spin < POOL_SPINS_BETWEEN_YIELDS; ++spin) {
      if (atomic_load_explicit(counter, memory_order_acquire) == wanted) return 1;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      __asm__ volatile("yield");
#endif
    }
    if (deadline == 0) deadline = pool_clock() + POOL_SPIN_NANOSECONDS;
  }
  return 0;
}

/* Only a hint: a refusal is harmless. */
static void pool_pin(const struct pool_thread* thread) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(thread->core, &mask);
  pthread_setaffinity_np(thread->handle, sizeof mask, &mask);
}

static void pool_work(struct pool* pool, int thread) {
  for (int offset = 0; offset < pool->size; ++offset) {
    struct pool_thread* share = &pool->threads[(thread + offset) % pool->size];
    for (;;) {
      const int64_t task = atomic_fetch_add_explicit(&share->next_task, 1, memory_order_relaxed);
      if (task >= share->end_task) break;
      pool->job(pool->context, task, thread);
    }
  }
}

static void* pool_serve(void* argument) {
  struct pool_thread* self = argument;
  struct pool* pool = self->pool;
  for (unsigned seen = 0;; ++seen) {
    while (!pool_spin(&pool->generation, seen + 1)) {
      atomic_fetch_add(&pool->sleepers, 1);
      syscall(SYS_futex, &pool->generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
      atomic_fetch_sub(&pool->sleepers, 1);
    }
    if (pool->job == NULL) return NULL;
    pool_work(pool, (int)(self - pool->threads));
    atomic_fetch_add_explicit(&pool->finished, 1, memory_order_release);
  }
}

/* Returns the number of jobs so far. */
static unsigned pool_announce(struct pool* pool) {
  const unsigned jobs = atomic_fetch_add(&pool->generation, 1) + 1;
  if (atomic_load(&pool->sleepers) > 0) {
    syscall(SYS_futex, &pool->generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
  }
  return jobs;
}

/* The scheduler often wakes two threads on one core and takes milliseconds to part them. The caller's
 * affinity is not ours to change, so the helper on its core moves to the one that it left. */
static void pool_make_room_for_caller(struct pool* pool) {
  const int core = pool->threads[0].core < 0 ? -1 : sched_getcpu();
  for (int thread = 1; core != pool->threads[0].core && thread < pool->size; ++thread) {
    if (pool->threads[thread].core != core) continue;
    pool->threads[thread].core = pool->threads[0].core;
    pool->threads[0].core = core;
    pool_pin(&pool->threads[thread]);
  }
}

POOL_API void pool_destroy(struct pool* pool) {
  if (pool == NULL) return;
  pool->job = NULL;
  pool_announce(pool);
  for (int thread = 1; thread < pool->size; ++thread) pthread_join(pool->threads[thread].handle, NULL);
  free(pool);
}

POOL_API struct pool* pool_create(int threads) {
  const size_t bytes = sizeof(struct pool) + (size_t)threads * sizeof(struct pool_thread);
  struct pool* pool = aligned_alloc(POOL_LINE_BYTES, bytes);
  if (pool == NULL) return NULL;
  memset(pool, 0, bytes);
  /* Pinning is safe only when the pool has every allowed core: two small pools would choose the same ones. */
  cpu_set_t allowed;
  const int pins = sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == threads;
  for (int core = 0; pool->size < threads; ++pool->size, ++core) {
    struct pool_thread* thread = &pool->threads[pool->size];
    while (pins && !CPU_ISSET(core, &allowed)) ++core;
    thread->pool = pool;
    thread->core = pins ? core : -1;
    if (pool->size == 0) continue;
    if (pthread_create(&thread->handle, NULL, pool_serve, thread) != 0) {
      pool_destroy(pool);
      return NULL;
    }
    if (pins) pool_pin(thread);
  }
  return pool;
}

POOL_API void pool_run(struct pool* pool, int64_t tasks,
                       void (*job)(const void* context, int64_t task, int thread), const void* context) {
  if (tasks == 1) {
    job(context, 0, 0);
    return;
  }
  for (int thread = 0; thread < pool->size; ++thread) {
    struct pool_thread* share = &pool->threads[thread];
    atomic_store_explicit(&share->next_task, (tasks * thread + pool->size - 1) / pool->size,
                          memory_order_relaxed);
    share->end_task = (tasks * (thread + 1) + pool->size - 1) / pool->size;
  }
  pool_make_room_for_caller(pool);
  pool->job = job;
  pool->context = context;
  const unsigned jobs = pool_announce(pool);
  pool_work(pool, 0);
  while (!pool_spin(&pool->finished, jobs * (unsigned)(pool->size - 1))) continue;
}
