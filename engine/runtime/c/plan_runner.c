#include "engine/runtime/c/plan_runner.h"

#include <stdlib.h>
#include <string.h>

enum { PLAN_CHUNK = 1 << 20, PLAN_ALIGNMENT = 64 };

struct plan_runner {
  const struct plan_tables* plan;
  struct device_driver* device;
  const struct device_launch* launches;
  void* spaces[PLAN_SPACES];
  void* graph;
  void** buffers;                     /* For each tensor: the caller's own, if the kernels use that. */
  _Alignas(8) char chunk[PLAN_CHUNK]; /* The values that are checked pass through it. */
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
    const struct plan_place* tensor = &plan->tensors[at];
    const int is_input = at < plan->input_count;
    const uintptr_t start = (uintptr_t)data[at];
    int fits = start % PLAN_ALIGNMENT == 0 && (is_input || plan->check_count == 0);
    for (int other = is_input ? plan->input_count : 0; fits && other < plan->tensor_count; ++other) {
      const uintptr_t from = (uintptr_t)data[other];
      fits = other == at || from >= start + tensor->bytes || start >= from + plan->tensors[other].bytes;
    }
    self->buffers[at] = fits ? data[at] : NULL;
  }
  plan_find_parameters(self);
}

/* Between the caller's buffer and the device. */
static model_status plan_copy(struct plan_runner* self, const struct plan_place* tensor, void* data,
                              int is_input) {
  struct device_driver* device = self->device;
  char* held = plan_address(self, *tensor);
  if (tensor->bytes == 0 || data == held) return MODEL_OK;
  return is_input ? device->write(device, held, data, tensor->bytes)
                  : device->read(device, data, held, tensor->bytes);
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
  for (size_t done = 0; done < check->place.bytes; done += PLAN_CHUNK) {
    const size_t bytes = check->place.bytes - done < PLAN_CHUNK ? check->place.bytes - done : PLAN_CHUNK;
    DEVICE_TRY(self->device->read(self->device, self->chunk, plan_address(self, check->place) + done, bytes));
    for (const char* next = self->chunk; next < self->chunk + bytes;) {
      const double value = plan_take(&next, check->type);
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
