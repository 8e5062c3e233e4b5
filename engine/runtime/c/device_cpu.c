/* Runs kernels on a pool of threads. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "engine/runtime/c/device.h"
#include "engine/runtime/c/pool.h"
#include "engine/support/usable_cores.h"

#define DEVICE_UNUSED __attribute__((unused)) struct device_driver* driver

struct device_cpu {
  struct device_driver driver;
  /* Of the launch under way. */
  device_function* function;
  void* const* parameters;
  int threads;
  size_t scratch_bytes;
  void* scratch[];
};

/* Huge pages spare TLB misses, and map a tile to cache sets the same way in a trial and in the model. */
static model_status device_allocate(DEVICE_UNUSED, void** memory, size_t wanted) {
  const size_t huge_page = (size_t)2 << 20;
  const size_t alignment = wanted >= huge_page / 8 ? huge_page : 64;
  const size_t bytes = wanted == 0 ? alignment : (wanted + alignment - 1) / alignment * alignment;
  *memory = aligned_alloc(alignment, bytes);
  if (*memory == NULL)
    return device_fail(MODEL_OUT_OF_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
  if (alignment == huge_page) madvise(*memory, bytes, MADV_HUGEPAGE);
  return MODEL_OK;
}

static void device_release(DEVICE_UNUSED, void* memory) { free(memory); }

static model_status device_copy(DEVICE_UNUSED, void* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
  return MODEL_OK;
}

static model_status device_load(struct device_driver* driver, struct device_code* code) {
  struct device_cpu* self = (struct device_cpu*)driver;
  if (code->scratch_bytes <= self->scratch_bytes) return MODEL_OK;
  for (int thread = 0; thread < self->threads; ++thread) {
    void* larger = NULL;
    DEVICE_TRY(device_allocate(driver, &larger, code->scratch_bytes));
    free(self->scratch[thread]);
    self->scratch[thread] = larger;
  }
  self->scratch_bytes = code->scratch_bytes;
  return MODEL_OK;
}

static void device_work(const void* context, int64_t item, int thread) {
  const struct device_cpu* self = context;
  self->function(self->parameters, item, self->scratch[thread]);
}

static model_status device_start(struct device_driver* driver, const struct device_launch* launch,
                                 void* const* parameters, __attribute__((unused)) int count) {
  struct device_cpu* self = (struct device_cpu*)driver;
  self->function = launch->function;
  self->parameters = parameters;
  pool_run(driver->queue, launch->items, device_work, self);
  return MODEL_OK;
}

static void device_after_fork(struct device_driver* driver) {
  pool_restart_after_fork(driver->queue, usable_threads());
}

static void device_close(struct device_driver* driver) {
  struct device_cpu* self = (struct device_cpu*)driver;
  pool_destroy(driver->queue);
  for (int thread = 0; thread < self->threads; ++thread) free(self->scratch[thread]);
  free(self);
}

C_API model_status device_open_cpu(model_options options, struct device_driver** opened) {
  /* A kernel suits any number of threads, and those that cannot run at once only get in the way. */
  const int usable = usable_threads();
  const int threads = options.threads < usable ? options.threads : usable;
  struct device_cpu* self = calloc(1, sizeof *self + (size_t)threads * sizeof(void*));
  *opened = (struct device_driver*)self;
  if (self == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  self->threads = threads;
  self->driver = (struct device_driver){.shares_host_memory = 1,
                                        .queue = pool_create(threads),
                                        .close = device_close,
                                        .after_fork = device_after_fork,
                                        .allocate = device_allocate,
                                        .release = device_release,
                                        .write = device_copy,
                                        .read = device_copy,
                                        .copy = device_copy,
                                        .load = device_load,
                                        .launch = device_start};
  return self->driver.queue != NULL ? MODEL_OK
                                    : device_fail(MODEL_OUT_OF_MEMORY, "cannot start %d threads", threads);
}
