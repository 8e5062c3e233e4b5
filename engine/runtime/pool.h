/* Threads that stay alive between jobs. They spin briefly after one, since the next kernel of a model
 * follows within microseconds, and then sleep. This is C because exported libraries carry it too. */
#ifndef RUNNEL_POOL_H
#define RUNNEL_POOL_H

#include <stdint.h>

#ifndef POOL_API
#ifdef __cplusplus
#define POOL_API extern "C"
#else
#define POOL_API
#endif
#endif

struct pool;

/* Null if memory or threads run out. */
POOL_API struct pool* pool_create(int threads);
POOL_API void pool_destroy(struct pool* pool);

/* Wakes the helpers that sleep, and waits until they are up, but not for long. */
POOL_API void pool_gather(struct pool* pool);

/* For the child of a fork, which has none of the pool's threads. It gets at most as many as the pool had. */
POOL_API void pool_restart_after_fork(struct pool* pool, int threads);

/* Calls `job` once for each task, of fewer than 2^32, and returns when all are done. There is one caller at a
 * time, and it is thread 0. A thread starts on its own contiguous share, which keeps neighbouring tiles in
 * its cache, and then helps with the others'. */
POOL_API void pool_run(struct pool* pool, int64_t tasks,
                       void (*job)(const void* context, int64_t task, int thread), const void* context);

#endif
