#include "engine/runtime/c/pool.h"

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

/* A launch waits for its items, never for its threads: a helper that the system does not schedule takes no
 * item, and the others do its share. So a helper may be late by any number of launches, and knows which one
 * it serves only once it holds an item. Until it reports that item, the launch cannot end. */

enum {
  POOL_LINE_BYTES = 64,
  POOL_SPINS_BETWEEN_LOOKS = 256, /* A few microseconds. */
  POOL_IDLE_NANOSECONDS = 2000000,
  POOL_PATIENT_NANOSECONDS = 200000
};

struct pool_thread {
  /* What is left of its share: the next item in the low half, and the end in the high half. */
  _Alignas(POOL_LINE_BYTES) atomic_ullong share;
  struct pool* pool;
  pthread_t handle;
  int core; /* -1 unless the threads are pinned. */
};

struct pool {
  _Alignas(POOL_LINE_BYTES) atomic_uint launches;
  atomic_int is_closing;
  atomic_int is_held;
  void (*job)(const void* context, int64_t item, int thread);
  const void* context;
  int size;     /* With the caller. */
  int capacity; /* The size that was asked for. */
  /* The launch in the high half, and in the low half the first share that may still have items. */
  _Alignas(POOL_LINE_BYTES) atomic_ullong first_open;
  _Alignas(POOL_LINE_BYTES) atomic_uint unfinished; /* Tasks. */
  atomic_int caller_sleeps;
  atomic_int sleeping_helpers;
  struct pool_thread threads[];
};

static int64_t pool_read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int64_t pool_clock(void) { return pool_read_clock(CLOCK_MONOTONIC); }

static void pool_sleep(atomic_uint* word, unsigned seen) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

static void pool_wake(atomic_uint* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Spins briefly, and returns whether `word` has become something else than `seen`. */
static int pool_watch(atomic_uint* word, unsigned seen) {
  for (int spin = 0; spin < POOL_SPINS_BETWEEN_LOOKS; ++spin) {
    if (atomic_load_explicit(word, memory_order_acquire) != seen) return 1;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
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

/* Runs items of one share until it has none left, and reports them. Returns whether the launch goes on. */
static int pool_drain(struct pool* pool, struct pool_thread* owner, int thread) {
  unsigned done = 0;
  for (unsigned long long share = atomic_load(&owner->share); (uint32_t)share < share >> 32U;) {
    if (!atomic_compare_exchange_weak(&owner->share, &share, share + 1)) continue;
    pool->job(pool->context, (uint32_t)share++, thread);
    ++done;
  }
  if (done == 0) return atomic_load(&pool->unfinished) != 0;
  if (atomic_fetch_sub(&pool->unfinished, done) != done) return 1;
  if (atomic_load(&pool->caller_sleeps)) pool_wake(&pool->unfinished);
  return 0;
}

/* All threads look for spare items through one cursor, so each share is found empty about once. */
static void pool_work(struct pool* pool, int thread) {
  if (!pool_drain(pool, &pool->threads[thread], thread)) return;
  unsigned long long open = atomic_load(&pool->first_open);
  while ((uint32_t)open < (uint32_t)pool->capacity &&
         pool_drain(pool, &pool->threads[(uint32_t)open], thread)) {
    if (atomic_compare_exchange_strong(&pool->first_open, &open, open + 1)) ++open;
  }
}

/* An idle helper offers its core to other threads all the time, since no launch waits for it. */
static void pool_await_launch(struct pool* pool, unsigned seen) {
  for (int64_t deadline = 0; !pool_watch(&pool->launches, seen);) {
    if (atomic_load(&pool->is_held)) continue;
    if (deadline == 0) deadline = pool_clock() + POOL_IDLE_NANOSECONDS;
    if (pool_clock() < deadline) {
      sched_yield();
      continue;
    }
    atomic_fetch_add(&pool->sleeping_helpers, 1);
    pool_sleep(&pool->launches, seen);
    atomic_fetch_sub(&pool->sleeping_helpers, 1);
    if (atomic_load(&pool->launches) != seen) return;
  }
}

/* An item that takes longer than all the caller's work has probably lost its core, and may need this one. */
static void pool_await_tasks(struct pool* pool, int64_t started) {
  int64_t deadline = 0;
  for (unsigned left; (left = atomic_load(&pool->unfinished)) != 0;) {
    if (pool_watch(&pool->unfinished, left) || atomic_load(&pool->is_held)) continue;
    const int64_t now = pool_clock();
    if (deadline == 0) deadline = now + (now - started) + POOL_PATIENT_NANOSECONDS;
    if (now < deadline) continue;
    atomic_store(&pool->caller_sleeps, 1);
    pool_sleep(&pool->unfinished, left);
    atomic_store(&pool->caller_sleeps, 0);
  }
}

static void* pool_serve(void* argument) {
  struct pool_thread* self = argument;
  struct pool* pool = self->pool;
  for (;;) {
    const unsigned seen = atomic_load(&pool->launches);
    if (atomic_load(&pool->is_closing)) return NULL;
    pool_work(pool, (int)(self - pool->threads));
    pool_await_launch(pool, seen);
  }
}

static void pool_announce(struct pool* pool) {
  atomic_fetch_add(&pool->launches, 1);
  if (atomic_load(&pool->sleeping_helpers) > 0) pool_wake(&pool->launches);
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

static size_t pool_bytes(int threads) {
  return sizeof(struct pool) + (size_t)threads * sizeof(struct pool_thread);
}

/* Sets the pool up from nothing. Its size ends below `threads` if the system refuses a thread. */
static void pool_start(struct pool* pool, int capacity, int threads) {
  memset(pool, 0, pool_bytes(capacity));
  pool->capacity = capacity;
  /* Pinning is safe only when the pool has every allowed core: two small pools would choose the same ones. */
  cpu_set_t allowed;
  const int pins = sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == threads;
  for (int core = 0; pool->size < threads; ++pool->size, ++core) {
    struct pool_thread* thread = &pool->threads[pool->size];
    while (pins && !CPU_ISSET(core, &allowed)) ++core;
    thread->pool = pool;
    thread->core = pins ? core : -1;
    if (pool->size == 0) continue;
    if (pthread_create(&thread->handle, NULL, pool_serve, thread) != 0) return;
    if (pins) pool_pin(thread);
  }
}

C_API void pool_destroy(struct pool* pool) {
  if (pool == NULL) return;
  atomic_store(&pool->is_closing, 1);
  pool_announce(pool);
  for (int thread = 1; thread < pool->size; ++thread) pthread_join(pool->threads[thread].handle, NULL);
  free(pool);
}

C_API struct pool* pool_create(int threads) {
  struct pool* pool = aligned_alloc(POOL_LINE_BYTES, pool_bytes(threads));
  if (pool == NULL) return NULL;
  pool_start(pool, threads, threads);
  if (pool->size == threads) return pool;
  pool_destroy(pool);
  return NULL;
}

C_API void pool_gather(struct pool* pool) {
  pool_make_room_for_caller(pool);
  pool_announce(pool);
  const int64_t deadline = pool_clock() + POOL_IDLE_NANOSECONDS;
  while (atomic_load(&pool->sleeping_helpers) > 0 && pool_clock() < deadline) continue;
}

C_API void pool_hold(struct pool* pool, int is_held) {
  atomic_store(&pool->is_held, is_held);
  if (is_held) pool_gather(pool);
}

C_API int pool_size(const struct pool* pool) { return pool->size; }

C_API int64_t pool_thread_nanoseconds(const struct pool* pool, int thread) {
  clockid_t clock = CLOCK_THREAD_CPUTIME_ID;
  if (thread > 0) pthread_getcpuclockid(pool->threads[thread].handle, &clock);
  return pool_read_clock(clock);
}

C_API void pool_restart_after_fork(struct pool* pool, int threads) {
  pool_start(pool, pool->capacity, threads < pool->capacity ? threads : pool->capacity);
}

C_API void pool_run(struct pool* pool, int64_t items,
                    void (*job)(const void* context, int64_t item, int thread), const void* context) {
  if (items <= 1 || pool->size == 1) {
    for (int64_t item = 0; item < items; ++item) job(context, item, 0);
    return;
  }
  const int64_t started = pool_clock();
  pool_make_room_for_caller(pool);
  /* A late helper may take an item as soon as a share is there, so all else comes first. */
  pool->job = job;
  pool->context = context;
  atomic_store_explicit(&pool->unfinished, (unsigned)items, memory_order_relaxed);
  for (int thread = 0; thread < pool->size; ++thread) {
    const unsigned long long first = (unsigned long long)((items * thread + pool->size - 1) / pool->size);
    const unsigned long long end = (unsigned long long)((items * (thread + 1) + pool->size - 1) / pool->size);
    atomic_store_explicit(&pool->threads[thread].share, end << 32U | first, memory_order_release);
  }
  const unsigned long long launch = atomic_load_explicit(&pool->launches, memory_order_relaxed) + 1ULL;
  atomic_store_explicit(&pool->first_open, launch << 32U, memory_order_release);
  pool_announce(pool);
  pool_work(pool, 0);
  pool_await_tasks(pool, started);
}
