/* Runs a model's plan on a device, for `runnel run`, for Python and in an exported library alike. */
#ifndef RUNNEL_PLAN_RUNNER_H
#define RUNNEL_PLAN_RUNNER_H

#include "engine/runtime/c/plan_sizes.h"

/* The arena holds the values that change, then one workspace that all kernels share. The staging space holds
 * a call's constants until they are packed, and is then freed. A place in no space is just a number. */
enum { PLAN_ARENA, PLAN_WEIGHTS, PLAN_STAGING, PLAN_SPACES };

struct plan_place {
  int space;
  size_t offset, bytes;
  int tensor;      /* The input or output whose buffer may take the place of this memory, or -1. */
  int live, shift; /* Terms: the bytes that a run uses, if not all, and what it adds to the offset. */
};

/* A run's results hold only if every element in the place lies in the range. */
struct plan_check {
  struct plan_place place;
  model_type type; /* float32, int32, int64 or bool. */
  double low, high;
  const char* what;
  int low_term, high_term; /* Added to the two ends. */
};

/* An input and an output that share memory. To the caller they are [outer, rows, inner], and in that memory
 * [rows, outer, inner]. A conversation's own memory is the input's buffer. */
struct plan_cache {
  int input, output;
  int outer, inner_bytes, rows_before, rows_after; /* Terms. */
};

/* Some consecutive rows of a table. */
struct plan_rows {
  int first, end;
};

/* To set a call up, its constants are loaded and its `prepare` launches started. Each run starts the others.
 */
struct plan_call {
  struct plan_rows constants, parameters, prepare, run;
};

struct plan_tables {
  size_t space_bytes[PLAN_SPACES];
  int input_count, tensor_count, check_count, call_count, parameter_count;
  const struct plan_place* tensors; /* The inputs, and then the outputs. */
  const struct plan_check* checks;
  const struct plan_call* calls;
  const struct plan_place *constants, *parameters;
  struct plan_sizes sizes;
  const int* launch_items; /* For each launch, a term if its items vary. With none, it is left out. */
  int cache_count;
  const struct plan_cache* caches;
};

/* Writes the constant of that row to host memory. It is asked for each in turn. */
typedef model_status plan_reader(void* source, int constant, void* to, size_t bytes);

struct plan_runner;
/* The caches of one conversation. */
struct plan_kept;

/* The arguments of `model_run_sized`. */
struct plan_request {
  const int64_t* sizes; /* Null stands for the largest. */
  const void* const* inputs;
  void* const* outputs;
  struct plan_kept* kept; /* Without it, a run needs all its inputs and leaves nothing behind. */
};

/* The launches must be loaded. They, the plan and the device must outlive the runner. After a failure,
 * `*started` is null or must still be ended. */
C_API model_status plan_start(const struct plan_tables* plan, struct device_driver* device,
                              const struct device_launch* launches, plan_reader* read, void* source,
                              struct plan_runner** started);
/* With `are_on_device`, the tensors lie in the device's memory, and the work may still be queued when it
 * returns. */
C_API model_status plan_run(struct plan_runner* runner, struct plan_request request, int are_on_device);
/* The same on the device's memory, into the graph that the caller captures on `queue`. */
C_API model_status plan_run_captured(struct plan_runner* runner, struct plan_request request, void* queue);
/* The start of a run on host memory: it takes the sizes and the inputs, and starts no call. */
C_API model_status plan_take_inputs(struct plan_runner* runner, struct plan_request request);
/* Starts one call, on the buffers of the last run. */
C_API model_status plan_run_call(struct plan_runner* runner, const struct plan_call* call);
/* Where a place lay in the last run. */
C_API char* plan_address(const struct plan_runner* runner, struct plan_place place);
/* Accepts null. A device that could not be entered is left alone. */
C_API void plan_end(struct plan_runner* runner, int is_entered);

/* After a failure, `*kept` is null or must still be dropped. */
C_API model_status plan_keep(struct plan_runner* runner, struct plan_kept** kept);
/* As `plan_end`. */
C_API void plan_drop(struct plan_runner* runner, struct plan_kept* kept, int is_entered);

#endif
