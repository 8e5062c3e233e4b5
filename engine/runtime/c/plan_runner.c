#include "engine/runtime/c/plan_runner.h"

#include <stdlib.h>

enum { PLAN_CHUNK = 1 << 18, PLAN_ALIGNMENT = 64 };

struct plan_runner {
  const struct plan_tables* plan;
  struct device_driver* device;
  const struct device_launch* launches;
  void* spaces[PLAN_SPACES];
  void* graph;
  void** buffers;          /* For each tensor: the caller's own, if the kernels use that. */
  float chunk[PLAN_CHUNK]; /* Integers pass through it on their way to float32 and back. */
  void* parameters[];
};

static char* plan_address(const struct plan_runner* self, struct plan_place place) {
  if (place.tensor >= 0 && self->buffers[place.tensor] != NULL) return self->buffers[place.tensor];
  return self->spaces[place.space] != NULL ? (char*)self->spaces[place.space] + place.offset : NULL;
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
    const struct plan_tensor* tensor = &plan->tensors[at];
    const int is_input = at < plan->input_count;
    const uintptr_t start = (uintptr_t)data[at];
    int fits =
        tensor->type == MODEL_FLOAT32 && start % PLAN_ALIGNMENT == 0 && (is_input || plan->check_count == 0);
    for (int other = is_input ? plan->input_count : 0; fits && other < plan->tensor_count; ++other) {
      const uintptr_t from = (uintptr_t)data[other];
      fits = other == at || from >= start + tensor->bytes || start >= from + plan->tensors[other].bytes;
    }
    self->buffers[at] = fits ? data[at] : NULL;
  }
  plan_find_parameters(self);
}

#define PLAN_INTEGER_TYPES(X) \
  X(MODEL_BOOL, uint8_t)      \
  X(MODEL_UINT8, uint8_t)     \
  X(MODEL_INT8, int8_t)       \
  X(MODEL_UINT16, uint16_t)   \
  X(MODEL_INT16, int16_t)     \
  X(MODEL_UINT32, uint32_t) X(MODEL_INT32, int32_t) X(MODEL_UINT64, uint64_t) X(MODEL_INT64, int64_t)

static float plan_integer_at(const void* data, model_type type, size_t at) {
  if (type == MODEL_BOOL) return ((const uint8_t*)data)[at] != 0;
#define PLAN_READ(code, integer) \
  if (type == (code)) return (float)((const integer*)data)[at];
  PLAN_INTEGER_TYPES(PLAN_READ)
  return 0;
}

static void plan_set_integer(void* data, model_type type, size_t at, float value) {
#define PLAN_WRITE(code, integer) \
  if (type == (code)) ((integer*)data)[at] = (integer)(int32_t)value;
  PLAN_INTEGER_TYPES(PLAN_WRITE)
}

/* How many of a place's floats, from `done` on, go into the next chunk. */
static size_t plan_chunk_at(struct plan_place place, size_t done) {
  const size_t left = place.bytes / sizeof(float) - done;
  return left < PLAN_CHUNK ? left : PLAN_CHUNK;
}

/* Between the caller's buffer and the device. */
static model_status plan_copy(struct plan_runner* self, const struct plan_tensor* tensor, void* data,
                              int is_input) {
  struct device_driver* device = self->device;
  float* held = (float*)plan_address(self, tensor->place);
  if (tensor->bytes == 0 || data == held) return MODEL_OK;
  if (tensor->type == MODEL_FLOAT32) {
    return is_input ? device->write(device, held, data, tensor->bytes)
                    : device->read(device, data, held, tensor->bytes);
  }
  for (size_t done = 0, count; (count = plan_chunk_at(tensor->place, done)) > 0; done += count) {
    if (is_input) {
      for (size_t at = 0; at < count; ++at) self->chunk[at] = plan_integer_at(data, tensor->type, done + at);
      DEVICE_TRY(device->write(device, held + done, self->chunk, count * sizeof(float)));
    } else {
      DEVICE_TRY(device->read(device, self->chunk, held + done, count * sizeof(float)));
      for (size_t at = 0; at < count; ++at) plan_set_integer(data, tensor->type, done + at, self->chunk[at]);
    }
  }
  return MODEL_OK;
}

static model_status plan_verify(struct plan_runner* self, const struct plan_check* check) {
  const float* held = (float*)plan_address(self, check->place);
  for (size_t done = 0, count; (count = plan_chunk_at(check->place, done)) > 0; done += count) {
    DEVICE_TRY(self->device->read(self->device, self->chunk, held + done, count * sizeof(float)));
    for (size_t at = 0; at < count; ++at) {
      const double value = self->chunk[at];
      if (value >= check->low && value <= check->high) continue;
      return device_fail(MODEL_OUT_OF_RANGE, "%s is %.0f, but must be from %.0f to %.0f", check->what, value,
                         check->low, check->high);
    }
  }
  return MODEL_OK;
}

static model_status plan_launch(struct plan_runner* self, const struct plan_call* call,
                                struct plan_rows rows) {
  for (int at = rows.first; at < rows.end; ++at) {
    DEVICE_TRY(self->device->launch(self->device, &self->launches[at],
                                    self->parameters + call->parameters.first,
                                    call->parameters.end - call->parameters.first));
  }
  return MODEL_OK;
}

C_API model_status plan_run_call(struct plan_runner* self, int call) {
  return plan_launch(self, &self->plan->calls[call], self->plan->calls[call].run);
}

static model_status plan_run_calls(void* runner) {
  struct plan_runner* self = runner;
  for (int call = 0; call < self->plan->call_count; ++call) DEVICE_TRY(plan_run_call(self, call));
  return MODEL_OK;
}

C_API model_status plan_run(struct plan_runner* self, const void* const* inputs, void* const* outputs) {
  const struct plan_tables* plan = self->plan;
  struct device_driver* device = self->device;
  void* data[plan->tensor_count + 1];
  for (int at = 0; at < plan->tensor_count; ++at) {
    data[at] = at < plan->input_count ? (void*)inputs[at] : outputs[at - plan->input_count];
  }
  if (device->shares_host_memory) plan_bind(self, data);
  for (int at = 0; at < plan->input_count; ++at) DEVICE_TRY(plan_copy(self, &plan->tensors[at], data[at], 1));
  DEVICE_TRY(self->graph != NULL ? device->replay(device, self->graph) : plan_run_calls(self));
  for (int at = 0; at < plan->check_count; ++at) DEVICE_TRY(plan_verify(self, &plan->checks[at]));
  for (int at = plan->input_count; at < plan->tensor_count; ++at)
    DEVICE_TRY(plan_copy(self, &plan->tensors[at], data[at], 0));
  return MODEL_OK;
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
  self->launches = launches;
  self->buffers = self->parameters + plan->parameter_count;
  for (int space = 0; space < PLAN_SPACES; ++space)
    DEVICE_TRY(device->allocate(device, &self->spaces[space], plan->space_bytes[space]));
  plan_find_parameters(self);
  for (const struct plan_call* call = plan->calls; call < plan->calls + plan->call_count; ++call) {
    for (int row = call->constants.first; row < call->constants.end; ++row)
      DEVICE_TRY(plan_load_constant(self, row, read, source));
    DEVICE_TRY(plan_launch(self, call, call->prepare));
  }
  device->release(device, self->spaces[PLAN_STAGING]);
  self->spaces[PLAN_STAGING] = NULL;
  return device->record != NULL ? device->record(device, plan_run_calls, self, &self->graph) : MODEL_OK;
}

C_API void plan_end(struct plan_runner* self, int is_entered) {
  for (int space = 0; self != NULL && is_entered && space < PLAN_SPACES; ++space) {
    if (self->spaces[space] != NULL) self->device->release(self->device, self->spaces[space]);
  }
  if (self != NULL && is_entered && self->graph != NULL) self->device->forget(self->device, self->graph);
  free(self);
}
