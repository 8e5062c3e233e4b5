/* Threads that stay alive between jobs. They spin briefly after one, since the next kernel of a model
 * follows within microseconds, and then sleep. */
#ifndef RUNNEL_POOL_H
#define RUNNEL_POOL_H

#include <stdint.h>

#include "engine/support/c_api.h"

struct pool;

/* Null if memory or threads run out. */
C_API struct pool* pool_create(int threads);
C_API void pool_destroy(struct pool* pool);

/* Wakes the helpers that sleep, and waits until they are up, but not for long. */
C_API void pool_gather(struct pool* pool);

/* While a pool is held, its threads wait by spinning alone: they neither sleep nor offer their cores. */
C_API void pool_hold(struct pool* pool, int is_held);
/* With the caller. */
C_API int pool_size(const struct pool* pool);
/* For how long one of them has had a core. */
C_API int64_t pool_thread_nanoseconds(const struct pool* pool, int thread);

/* For the child of a fork, which has none of the pool's threads. It gets at most as many as the pool had. */
C_API void pool_restart_after_fork(struct pool* pool, int threads);

/* Calls `job` once for each item, of fewer than 2^32, and returns when all are done. There is one caller at a
 * time, and it is thread 0. A thread starts on its own contiguous share, which keeps neighbouring tiles in
 * its cache, and then helps with the others'. */
C_API void pool_run(struct pool* pool, int64_t items,
                    void (*job)(const void* context, int64_t item, int thread), const void* context);

#endif
