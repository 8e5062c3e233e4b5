#include "engine/runtime/c/plan_runner.h"

#include <stdlib.h>
#include <string.h>

#include "engine/runtime/c/plan_launcher.h"

enum {
  PLAN_CHUNK = 1 << 20,
  PLAN_CACHE_ALIGNMENT = 256, /* As in the arena. */
  PLAN_ALIGNMENT = 4          /* All that a CPU's kernels assume of an address. */
};

struct plan_held {
  int64_t rows, outer, inner_bytes;
};

struct plan_kept {
  char* memory;            /* Of all caches, one after the other. */
  struct plan_held held[]; /* For each cache. */
};

struct plan_runner {
  const struct plan_tables* plan;
  struct device_driver* device;
  struct plan_launcher launcher;
  void* spaces[PLAN_SPACES + 1];
  int64_t* values;                    /* Of the terms, in the last run. */
  int are_on_device;                  /* The caller's buffers, in this run. */
  void** buffers;                     /* For each tensor: the caller's own, if the kernels use that. */
  _Alignas(8) char chunk[PLAN_CHUNK]; /* The values that are checked pass through it. */
  void* parameters[];
};

C_API char* plan_address(const struct plan_runner* self, struct plan_place place) {
  if (place.tensor >= 0 && self->buffers[place.tensor] != NULL)
    return (char*)self->buffers[place.tensor] + self->values[place.shift];
  const uintptr_t address =
      (uintptr_t)self->spaces[place.space] + place.offset + (uintptr_t)self->values[place.shift];
  char* pointer = NULL;
  memcpy(&pointer, &address, sizeof pointer);
  return pointer;
}

static size_t plan_bytes(const struct plan_runner* self, const struct plan_place* place) {
  return place->live != 0 ? (size_t)self->values[place->live] : place->bytes;
}

static void plan_find_parameters(struct plan_runner* self) {
  for (int at = 0; at < self->plan->parameter_count; ++at)
    self->parameters[at] = plan_address(self, self->plan->parameters[at]);
}

/* Lets the kernels work in the caller's buffers wherever the caller could not tell. An output must stay
 * unwritten if a check fails, and nothing that is written may overlap another buffer. */
static void plan_bind(struct plan_runner* self, void* const* data) {
  const struct plan_tables* plan = self->plan;
  for (int at = 0; at < plan->tensor_count; ++at) {
    const struct plan_place* tensor = &plan->tensors[at];
    const int is_input = at < plan->input_count;
    const uintptr_t start = (uintptr_t)data[at];
    int fits = start != 0 && start % PLAN_ALIGNMENT == 0 && (is_input || plan->check_count == 0);
    for (int other = is_input ? plan->input_count : 0; fits && other < plan->tensor_count; ++other) {
      const uintptr_t from = (uintptr_t)data[other];
      fits = other == at || from == 0 || from >= start + plan_bytes(self, tensor) ||
             start >= from + plan_bytes(self, &plan->tensors[other]);
    }
    self->buffers[at] = fits ? data[at] : NULL;
  }
}

/* Between the caller's buffer and the device. */
static model_status plan_copy(struct plan_runner* self, const struct plan_place* tensor, void* data,
                              int is_input) {
  struct device_driver* device = self->device;
  char* held = plan_address(self, *tensor);
  const size_t bytes = plan_bytes(self, tensor);
  if (bytes == 0 || data == NULL || data == held) return MODEL_OK;
  if (self->are_on_device) return device->copy(device, is_input ? held : data, is_input ? data : held, bytes);
  return is_input ? device->write(device, held, data, bytes) : device->read(device, data, held, bytes);
}

/* The same for a cache, whose rows come first on the device. */
static model_status plan_copy_cache(struct plan_runner* self, const struct plan_place* tensor,
                                    struct plan_held shape, char* data, int is_input) {
  const size_t inner = (size_t)shape.inner_bytes, bytes = plan_bytes(self, tensor);
  if (bytes == 0 || data == NULL) return MODEL_OK;
  struct device_driver* device = self->device;
  const int is_direct = device->shares_host_memory || self->are_on_device;
  char* staged = is_direct ? NULL : malloc(bytes);
  char* turned = is_direct ? plan_address(self, *tensor) : staged;
  if (turned == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  model_status status = is_input ? MODEL_OK : plan_copy(self, tensor, turned, 0);
  for (int64_t piece = 0; status == MODEL_OK && piece < shape.rows * shape.outer; ++piece) {
    char* theirs = data + (size_t)(piece % shape.outer * shape.rows + piece / shape.outer) * inner;
    char* ours = turned + (size_t)piece * inner;
    char *to = is_input ? ours : theirs, *from = is_input ? theirs : ours;
    if (is_direct) {
      status = device->copy(device, to, from, inner);
    } else {
      memcpy(to, from, inner);
    }
  }
  if (is_input && status == MODEL_OK) status = plan_copy(self, tensor, turned, 1);
  free(staged);
  return status;
}

static struct plan_held plan_cache_shape(const struct plan_runner* self, const struct plan_cache* cache,
                                         int rows) {
  return (struct plan_held){self->values[rows], self->values[cache->outer], self->values[cache->inner_bytes]};
}

static size_t plan_cache_room(const struct plan_tables* plan, const struct plan_cache* cache) {
  const size_t bytes = plan->tensors[cache->input].bytes;
  return (bytes + PLAN_CACHE_ALIGNMENT - 1) / PLAN_CACHE_ALIGNMENT * PLAN_CACHE_ALIGNMENT;
}

/* Lets the kernels work in a conversation's caches, or with null in the arena's. */
static void plan_bind_caches(struct plan_runner* self, char* memory) {
  const struct plan_tables* plan = self->plan;
  for (const struct plan_cache* cache = plan->caches; cache < plan->caches + plan->cache_count; ++cache) {
    self->buffers[cache->input] = memory;
    if (memory != NULL) memory += plan_cache_room(plan, cache);
  }
}

/* A conversation may go on from fewer rows than it holds, but from none that it has not written. */
static model_status plan_check_pasts(const struct plan_runner* self, struct plan_request request) {
  const struct plan_tables* plan = self->plan;
  for (int at = 0; at < plan->cache_count; ++at) {
    const struct plan_cache* cache = &plan->caches[at];
    if (request.inputs[cache->input] != NULL || plan_bytes(self, &plan->tensors[cache->input]) == 0) continue;
    if (request.kept == NULL) {
      return device_fail(MODEL_BAD_ARGUMENT, "input %d is null, and only a conversation keeps a cache",
                         cache->input);
    }
    const struct plan_held past = plan_cache_shape(self, cache, cache->rows_before);
    const struct plan_held held = request.kept->held[at];
    const int64_t rows = past.outer == held.outer && past.inner_bytes == held.inner_bytes ? held.rows : 0;
    if (past.rows <= rows) continue;
    return device_fail(MODEL_BAD_ARGUMENT,
                       "input %d is to have a past of %lld, and the conversation holds only %lld",
                       cache->input, (long long)past.rows, (long long)rows);
  }
  return MODEL_OK;
}

/* A conversation holds nothing that a run may have half overwritten, wherever that run fails. */
static model_status plan_take_caches(struct plan_runner* self, struct plan_request request) {
  const struct plan_tables* plan = self->plan;
  for (int at = 0; at < plan->cache_count; ++at) {
    const struct plan_cache* cache = &plan->caches[at];
    const struct plan_held past = plan_cache_shape(self, cache, cache->rows_before);
    char* given = (char*)request.inputs[cache->input];
    if (request.kept != NULL && given != NULL) request.kept->held[at].rows = 0;
    DEVICE_TRY(plan_copy_cache(self, &plan->tensors[cache->input], past, given, 1));
    if (request.kept != NULL) request.kept->held[at] = past;
  }
  return MODEL_OK;
}

static model_status plan_give_caches(struct plan_runner* self, struct plan_request request) {
  const struct plan_tables* plan = self->plan;
  for (int at = 0; at < plan->cache_count; ++at) {
    const struct plan_cache* cache = &plan->caches[at];
    const struct plan_held whole = plan_cache_shape(self, cache, cache->rows_after);
    if (request.kept != NULL) request.kept->held[at] = whole;
    char* wanted = request.outputs[cache->output - plan->input_count];
    DEVICE_TRY(plan_copy_cache(self, &plan->tensors[cache->output], whole, wanted, 0));
  }
  return MODEL_OK;
}

/* Gives the value of the element at `*from`, and moves past it. */
static double plan_take(const char** from, model_type type) {
#define PLAN_TAKE(code, element)         \
  if (type == (code)) {                  \
    element value;                       \
    memcpy(&value, *from, sizeof value); \
    *from += sizeof value;               \
    return (double)value;                \
  }
  PLAN_TAKE(MODEL_FLOAT32, float)
  PLAN_TAKE(MODEL_INT32, int32_t)
  PLAN_TAKE(MODEL_INT64, int64_t)
  return *(*from)++ != 0;
}

static model_status plan_verify(struct plan_runner* self, const struct plan_check* check) {
  const double low = check->low + (double)self->values[check->low_term];
  const double high = check->high + (double)self->values[check->high_term];
  for (size_t done = 0, all = plan_bytes(self, &check->place); done < all; done += PLAN_CHUNK) {
    const size_t bytes = all - done < PLAN_CHUNK ? all - done : PLAN_CHUNK;
    DEVICE_TRY(self->device->read(self->device, self->chunk, plan_address(self, check->place) + done, bytes));
    for (const char* next = self->chunk; next < self->chunk + bytes;) {
      const double value = plan_take(&next, check->type);
      if (value >= low && value <= high) continue;
      return device_fail(MODEL_OUT_OF_RANGE, "%s is %.0f, but must be from %.0f to %.0f", check->what, value,
                         low, high);
    }
  }
  return MODEL_OK;
}

C_API model_status plan_run_call(struct plan_runner* self, const struct plan_call* call) {
  return plan_launch(&self->launcher, call, call->run);
}

/* Lists the caller's buffer for each tensor, but null for the caches. */
static model_status plan_list_buffers(const struct plan_runner* self, struct plan_request request,
                                      void** data) {
  const struct plan_tables* plan = self->plan;
  int is_cache[plan->tensor_count + 1];
  memset(is_cache, 0, sizeof is_cache);
  for (int at = 0; at < plan->cache_count; ++at)
    is_cache[plan->caches[at].input] = is_cache[plan->caches[at].output] = 1;
  for (int at = 0; at < plan->tensor_count; ++at) {
    data[at] = is_cache[at]             ? NULL
               : at < plan->input_count ? (void*)request.inputs[at]
                                        : request.outputs[at - plan->input_count];
    if (data[at] == NULL && !is_cache[at] && plan_bytes(self, &plan->tensors[at]) > 0)
      return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  }
  return plan_check_pasts(self, request);
}

/* `data` gets the caller's buffers. */
static model_status plan_begin(struct plan_runner* self, struct plan_request request, void** data) {
  const struct plan_tables* plan = self->plan;
  DEVICE_TRY(plan_evaluate(&plan->sizes, request.sizes, self->values));
  DEVICE_TRY(plan_list_buffers(self, request, data));
  if (self->device->shares_host_memory) plan_bind(self, data);
  plan_bind_caches(self, request.kept != NULL ? request.kept->memory : NULL);
  plan_find_parameters(self);
  DEVICE_TRY(plan_take_caches(self, request));
  for (int at = 0; at < plan->input_count; ++at) DEVICE_TRY(plan_copy(self, &plan->tensors[at], data[at], 1));
  return MODEL_OK;
}

C_API model_status plan_take_inputs(struct plan_runner* self, struct plan_request request) {
  void* data[self->plan->tensor_count + 1];
  self->are_on_device = 0;
  return plan_begin(self, request, data);
}

/* The driver does not let one graph launch another, so the caller's takes the kernels one by one. */
static model_status plan_carry_out(struct plan_runner* self, struct plan_request request, int is_captured) {
  const struct plan_tables* plan = self->plan;
  struct device_driver* device = self->device;
  void* data[plan->tensor_count + 1];
  DEVICE_TRY(plan_begin(self, request, data));

  void* graph = NULL;
  if (!is_captured && device->record != NULL) DEVICE_TRY(plan_graph_for_run(&self->launcher, &graph));
  DEVICE_TRY(graph != NULL ? device->replay(device, graph) : plan_launch_all(&self->launcher));
  for (int at = 0; at < plan->check_count; ++at) DEVICE_TRY(plan_verify(self, &plan->checks[at]));

  for (int at = plan->input_count; at < plan->tensor_count; ++at)
    DEVICE_TRY(plan_copy(self, &plan->tensors[at], data[at], 0));
  return plan_give_caches(self, request);
}

C_API model_status plan_run(struct plan_runner* self, struct plan_request request, int are_on_device) {
  self->are_on_device = are_on_device;
  return plan_carry_out(self, request, 0);
}

/* Nobody tells the instance of a replay, so a replay cannot take turns with other runs. It therefore has an
 * arena of its own, and shares only the weights. The device's own queue stays out of the capture. */
C_API model_status plan_run_captured(struct plan_runner* self, struct plan_request request, void* queue) {
  const struct plan_tables* plan = self->plan;
  if (plan->check_count > 0) {
    return device_fail(MODEL_BAD_ARGUMENT,
                       "a CUDA graph cannot capture this model, since the host must check %s in each run",
                       plan->checks[0].what);
  }
  if (request.kept != NULL && plan->cache_count > 0) {
    return device_fail(MODEL_BAD_ARGUMENT,
                       "a CUDA graph cannot capture a conversation, which would not know of the replays; "
                       "pass the caches to the model itself");
  }
  struct device_driver* device = self->device;
  void* const own_queue = device->queue;
  void* const own_arena = self->spaces[PLAN_ARENA];
  self->are_on_device = 1;
  device->queue = queue;
  model_status status = device->borrow(device, &self->spaces[PLAN_ARENA], plan->space_bytes[PLAN_ARENA]);
  if (status == MODEL_OK) {
    status = plan_carry_out(self, request, 1);
    const model_status returned = device->give_back(device, self->spaces[PLAN_ARENA]);
    if (status == MODEL_OK) status = returned;
  }
  device->queue = own_queue;
  self->spaces[PLAN_ARENA] = own_arena;
  return status;
}

static model_status plan_load_constant(struct plan_runner* self, int row, plan_reader* read, void* source) {
  const struct plan_place place = self->plan->constants[row];
  if (place.bytes == 0) return MODEL_OK;
  if (self->device->shares_host_memory) return read(source, row, plan_address(self, place), place.bytes);
  void* copy = malloc(place.bytes);
  model_status status =
      copy != NULL ? read(source, row, copy, place.bytes) : device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  if (status == MODEL_OK)
    status = self->device->write(self->device, plan_address(self, place), copy, place.bytes);
  free(copy);
  return status;
}

C_API model_status plan_start(const struct plan_tables* plan, struct device_driver* device,
                              const struct device_launch* launches, plan_reader* read, void* source,
                              struct plan_runner** started) {
  const size_t pointers = (size_t)plan->parameter_count + (size_t)plan->tensor_count;
  struct plan_runner* self = *started = calloc(1, sizeof *self + pointers * sizeof(void*));
  if (self == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  self->plan = plan;
  self->device = device;
  self->buffers = self->parameters + plan->parameter_count;
  self->values = calloc((size_t)plan->sizes.term_count, sizeof *self->values);
  if (self->values == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  self->launcher = (struct plan_launcher){.plan = plan,
                                          .device = device,
                                          .launches = launches,
                                          .values = self->values,
                                          .parameters = self->parameters};
  DEVICE_TRY(plan_evaluate(&plan->sizes, NULL, self->values));
  for (int space = 0; space < PLAN_SPACES; ++space)
    DEVICE_TRY(device->allocate(device, &self->spaces[space], plan->space_bytes[space]));
  plan_find_parameters(self);
  for (const struct plan_call* call = plan->calls; call < plan->calls + plan->call_count; ++call) {
    for (int row = call->constants.first; row < call->constants.end; ++row)
      DEVICE_TRY(plan_load_constant(self, row, read, source));
    DEVICE_TRY(plan_launch(&self->launcher, call, call->prepare));
  }
  device->release(device, self->spaces[PLAN_STAGING]);
  self->spaces[PLAN_STAGING] = NULL;
  plan_find_parameters(self);
  const int knows_its_kernels = device->record != NULL && plan->sizes.count == 0;
  return knows_its_kernels ? plan_graph_for_run(&self->launcher, &(void*){NULL}) : MODEL_OK;
}

C_API void plan_end(struct plan_runner* self, int is_entered) {
  for (int space = 0; self != NULL && is_entered && space < PLAN_SPACES; ++space) {
    if (self->spaces[space] != NULL) self->device->release(self->device, self->spaces[space]);
  }
  if (self != NULL) plan_drop_graphs(&self->launcher, is_entered);
  if (self != NULL) free(self->values);
  free(self);
}

C_API model_status plan_keep(struct plan_runner* self, struct plan_kept** kept) {
  const struct plan_tables* plan = self->plan;
  *kept = calloc(1, sizeof **kept + (size_t)plan->cache_count * sizeof(struct plan_held));
  if (*kept == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  size_t bytes = 0;
  for (int at = 0; at < plan->cache_count; ++at) bytes += plan_cache_room(plan, &plan->caches[at]);
  void* memory = NULL;
  DEVICE_TRY(self->device->allocate(self->device, &memory, bytes));
  (*kept)->memory = memory;
  return MODEL_OK;
}

C_API void plan_drop(struct plan_runner* self, struct plan_kept* kept, int is_entered) {
  if (kept != NULL && kept->memory != NULL && is_entered) self->device->release(self->device, kept->memory);
  free(kept);
}
