/* Runs kernels.s on a pool of threads. Part of model.c. */
#include <sys/mman.h>

#define POOL_API static
#define CORES_API static
#include "pool.c"
#include "usable_cores.c"

typedef void kernel_function(float* const* parameters, int64_t task, float* scratch);

struct launch {
  kernel_function* function;
  int64_t tasks;
};

#include "plan.h"

struct device {
  struct pool* pool;
  float* scratch;
  /* Of the launch under way. */
  kernel_function* function;
  float* const* parameters;
};

/* Huge pages spare TLB misses, and map tiles to cache sets as they were in tuning. */
static model_status device_allocate(struct device* device, float** memory, size_t elements) {
  (void)device;
  const size_t huge_page = (size_t)2 << 20;
  const size_t wanted = (elements + 1) * sizeof(float);
  const size_t alignment = wanted >= huge_page / 8 ? huge_page : 64;
  const size_t bytes = (wanted + alignment - 1) / alignment * alignment;
  *memory = aligned_alloc(alignment, bytes);
  if (*memory == NULL) return fail(MODEL_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);
  if (alignment == huge_page) madvise(*memory, bytes, MADV_HUGEPAGE);
  return MODEL_OK;
}

static void device_free(struct device* device, float* memory) {
  (void)device;
  free(memory);
}

static model_status device_open(struct device* device, model_options options) {
  if (!(HAS_INSTRUCTION_SET)) {
    return fail(MODEL_WRONG_DEVICE, "this CPU lacks the instruction set %s", INSTRUCTION_SET);
  }
  int threads = options.threads > 0 ? options.threads : TUNED_THREADS;
  const int usable = usable_threads();
  if (threads > usable) threads = usable;
  device->pool = pool_create(threads);
  if (device->pool == NULL) return fail(MODEL_OUT_OF_MEMORY, "cannot start %d threads", threads);
  return device_allocate(device, &device->scratch, (size_t)threads * SCRATCH_ELEMENTS);
}

static void device_after_fork(struct device* device) {
  pool_restart_after_fork(device->pool, usable_threads());
}

static void device_close(struct device* device, float* const* memory, int count) {
  for (int at = 0; at < count; ++at) free(memory[at]);
  pool_destroy(device->pool);
  free(device->scratch);
}

static model_status device_enter(struct device* device) {
  (void)device;
  return MODEL_OK;
}

static void device_leave(struct device* device) { (void)device; }

static model_status device_write(struct device* device, float* to, const float* from, size_t elements) {
  (void)device;
  memcpy(to, from, elements * sizeof(float));
  return MODEL_OK;
}

static model_status device_read(struct device* device, float* to, const float* from, size_t elements) {
  return device_write(device, to, from, elements);
}

static void device_task(const void* context, int64_t task, int thread) {
  const struct device* device = context;
  device->function(device->parameters, task, device->scratch + (size_t)thread * SCRATCH_ELEMENTS);
}

static model_status device_launch(struct device* device, int launch, float* const* arguments) {
  device->function = launches[launch].function;
  device->parameters = arguments;
  pool_run(device->pool, launches[launch].tasks, device_task, device);
  return MODEL_OK;
}

static model_status device_run(struct device* device, model_status (*work)(void*), void* context) {
  (void)device;
  return work(context);
}
