/* A device, as the runtime drives it. Trials, `runnel run` and exported libraries all go through this. */
#ifndef RUNNEL_DEVICE_H
#define RUNNEL_DEVICE_H

#include "engine/runtime/c/model.h"
#include "engine/support/c_api.h"

typedef void device_function(void* const* parameters, int64_t item, void* scratch);

/* One generated function, and how many times to start it. */
struct device_launch {
  const char* symbol;
  device_function* function; /* On a CPU, the linker supplies it. */
  int64_t items;
  int threads, shared_bytes;
  void* handle; /* On a GPU, loading supplies it. */
};

/* Functions that were compiled together. */
struct device_code {
  const void* binary;
  const void* portable; /* Null, or what a device takes that refuses the binary. */
  size_t scratch_bytes; /* For each CPU thread. */
  struct device_launch* launches;
  int launch_count;
  void* module;
};

/* Work takes effect in the order of the calls, which lie between `enter` and `leave`. */
struct device_driver {
  int shares_host_memory;
  void* queue; /* What runs the work: the pool of threads, or the CUDA stream. */
  void (*close)(struct device_driver*);
  void (*after_fork)(struct device_driver*);
  model_status (*allocate)(struct device_driver*, void** memory, size_t bytes);
  void (*release)(struct device_driver*, void* memory);
  model_status (*write)(struct device_driver*, void* to, const void* from, size_t bytes);
  model_status (*read)(struct device_driver*, void* to, const void* from, size_t bytes);
  model_status (*copy)(struct device_driver*, void* to, const void* from,
                       size_t bytes); /* Within its memory. */
  model_status (*load)(struct device_driver*, struct device_code*);
  model_status (*launch)(struct device_driver*, const struct device_launch*, void* const* parameters,
                         int count);

  /* A device that has no use for the rest leaves it null. */
  model_status (*enter)(struct device_driver*);
  void (*leave)(struct device_driver*);
  void (*unload)(struct device_driver*, struct device_code*);
  /* Keeps the launches of `work` as a graph, which then starts them all at the cost of one. */
  model_status (*record)(struct device_driver*, model_status (*work)(void*), void* context, void** graph);
  /* Within `work`: the graph's node for the last launch. */
  model_status (*last_recorded)(struct device_driver*, void** node);
  /* Puts another launch in a node's place, for the replays that are queued later. */
  model_status (*revise)(struct device_driver*, void* graph, void* node, const struct device_launch*,
                         void* const* parameters, int count);
  model_status (*replay)(struct device_driver*, void* graph);
  void (*forget)(struct device_driver*, void* graph);
  int (*holds)(struct device_driver*, const void* memory);
  /* Later work on the second queue waits for what the first has so far. The caller does not wait. */
  model_status (*order)(struct device_driver*, void* first, void* second);
  /* Whether the caller is recording the work on a queue of its own as a graph. */
  model_status (*is_captured)(struct device_driver*, void* queue, int* answer);
  /* Memory that serves only the work which is queued between the two calls. A graph owns its own. */
  model_status (*borrow)(struct device_driver*, void** memory, size_t bytes);
  model_status (*give_back)(struct device_driver*, void* memory);
};

/* The type of `device_open_cpu` and `device_open_cuda`. After a failure, `*opened` is null or must still be
 * closed. */
typedef model_status device_opener(model_options options, struct device_driver** opened);

/* Keeps the message for this thread, and returns `status`. */
C_API __attribute__((format(printf, 2, 3))) model_status device_fail(model_status status, const char* format,
                                                                     ...);
C_API const char* device_last_error(void);

#define DEVICE_TRY(step)                     \
  do {                                       \
    const model_status outcome = (step);     \
    if (outcome != MODEL_OK) return outcome; \
  } while (0)

#endif
