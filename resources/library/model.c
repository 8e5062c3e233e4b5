/* Runs the calls that plan.h lists on the device that device.h drives. */
#define _GNU_SOURCE
#include "model.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Positions and sizes count floats. The staging space holds constants only until they are packed. */
enum { ARENA, WEIGHTS, STAGING, SPACES };
enum { CHUNK = 1 << 18 };

struct region {
  int space;
  size_t offset;
  size_t elements;
};

struct check {
  struct region region;
  double low, high;
  const char* what;
};

/* A run of entries in one of the tables. */
struct entries {
  int first, end;
};

struct call {
  struct entries constants, parameters, prepare, run;
};

static _Thread_local char last_error[1024];

__attribute__((format(printf, 2, 3))) static model_status fail(model_status status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_error, sizeof last_error, format, arguments);
  va_end(arguments);
  return status;
}

#define TRY(step)                            \
  do {                                       \
    const model_status outcome = (step);     \
    if (outcome != MODEL_OK) return outcome; \
  } while (0)

#include "device.h"
#include "taking_turns.h"

struct model_instance {
  struct device device;
  struct turns turns;
  float* spaces[SPACES];
  float* parameters[PARAMETER_COUNT + 1];
  float chunk[CHUNK];
};

static float* address_of(const model_instance* self, struct region region) {
  return self->spaces[region.space] + region.offset;
}
static size_t chunk_at(size_t done, size_t total) { return total - done < CHUNK ? total - done : CHUNK; }

#define FOR_INTEGER_TYPES(X) \
  X(MODEL_BOOL, uint8_t)     \
  X(MODEL_UINT8, uint8_t)    \
  X(MODEL_INT8, int8_t)      \
  X(MODEL_UINT16, uint16_t)  \
  X(MODEL_INT16, int16_t)    \
  X(MODEL_UINT32, uint32_t) X(MODEL_INT32, int32_t) X(MODEL_UINT64, uint64_t) X(MODEL_INT64, int64_t)

static float integer_at(const void* data, model_type type, size_t at) {
  if (type == MODEL_BOOL) return ((const uint8_t*)data)[at] != 0;
#define READ(code, integer) \
  if (type == (code)) return (float)((const integer*)data)[at];
  FOR_INTEGER_TYPES(READ)
  return 0;
}

static void set_integer(void* data, model_type type, size_t at, float value) {
#define WRITE(code, integer) \
  if (type == (code)) ((integer*)data)[at] = (integer)(int32_t)value;
  FOR_INTEGER_TYPES(WRITE)
}

static model_status write_input(model_instance* self, int index, const void* data) {
  const struct region region = input_regions[index];
  if (region.elements == 0) return MODEL_OK;
  if (inputs[index].type == MODEL_FLOAT32) {
    return device_write(&self->device, address_of(self, region), data, region.elements);
  }
  for (size_t done = 0; done < region.elements; done += CHUNK) {
    const size_t count = chunk_at(done, region.elements);
    for (size_t at = 0; at < count; ++at) self->chunk[at] = integer_at(data, inputs[index].type, done + at);
    TRY(device_write(&self->device, address_of(self, region) + done, self->chunk, count));
  }
  return MODEL_OK;
}

static model_status read_output(model_instance* self, int index, void* data) {
  const struct region region = output_regions[index];
  if (region.elements == 0) return MODEL_OK;
  if (outputs[index].type == MODEL_FLOAT32) {
    return device_read(&self->device, data, address_of(self, region), region.elements);
  }
  for (size_t done = 0; done < region.elements; done += CHUNK) {
    const size_t count = chunk_at(done, region.elements);
    TRY(device_read(&self->device, self->chunk, address_of(self, region) + done, count));
    for (size_t at = 0; at < count; ++at) set_integer(data, outputs[index].type, done + at, self->chunk[at]);
  }
  return MODEL_OK;
}

static model_status verify(model_instance* self, const struct check* check) {
  for (size_t done = 0; done < check->region.elements; done += CHUNK) {
    const size_t count = chunk_at(done, check->region.elements);
    TRY(device_read(&self->device, self->chunk, address_of(self, check->region) + done, count));
    for (size_t at = 0; at < count; ++at) {
      const double value = self->chunk[at];
      if (value >= check->low && value <= check->high) continue;
      return fail(MODEL_OUT_OF_RANGE, "%s is %.0f, but must be from %.0f to %.0f", check->what, value,
                  check->low, check->high);
    }
  }
  return MODEL_OK;
}

static model_status launch_each(model_instance* self, const struct call* call, struct entries list) {
  for (int launch = list.first; launch < list.end; ++launch) {
    TRY(device_launch(&self->device, launch, self->parameters + call->parameters.first));
  }
  return MODEL_OK;
}

static model_status run_calls(void* instance) {
  for (int call = 0; call < CALL_COUNT; ++call) TRY(launch_each(instance, &calls[call], calls[call].run));
  return MODEL_OK;
}

static model_status load_constant(model_instance* self, struct region region, FILE* file) {
  for (size_t done = 0; done < region.elements; done += CHUNK) {
    const size_t count = chunk_at(done, region.elements);
    if (fread(self->chunk, sizeof(float), count, file) != count) {
      return fail(MODEL_BAD_WEIGHTS, "the weights file is cut short");
    }
    TRY(device_write(&self->device, address_of(self, region) + done, self->chunk, count));
  }
  return MODEL_OK;
}

static model_status set_up(model_instance* self, FILE* file) {
  char header[sizeof weights_header - 1];
  if (fread(header, sizeof header, 1, file) != 1 || memcmp(header, weights_header, sizeof header) != 0) {
    return fail(MODEL_BAD_WEIGHTS, "these are not the weights that were exported with this library");
  }
  for (int space = 0; space < SPACES; ++space) {
    TRY(device_allocate(&self->device, &self->spaces[space], space_elements[space]));
  }
  for (int at = 0; at < PARAMETER_COUNT; ++at) self->parameters[at] = address_of(self, parameters[at]);
  for (const struct call* call = calls; call < calls + CALL_COUNT + 1; ++call) {
    for (int at = call->constants.first; at < call->constants.end; ++at) {
      TRY(load_constant(self, constants[at], file));
    }
    TRY(launch_each(self, call, call->prepare));
  }
  device_free(&self->device, self->spaces[STAGING]);
  self->spaces[STAGING] = NULL;
  return MODEL_OK;
}

static model_status run_entered(model_instance* self, const void* const* input_data,
                                void* const* output_data) {
  for (int at = 0; at < INPUT_COUNT; ++at) TRY(write_input(self, at, input_data[at]));
  TRY(device_run(&self->device, run_calls, self));
  for (int at = 0; at < CHECK_COUNT; ++at) TRY(verify(self, &checks[at]));
  for (int at = 0; at < OUTPUT_COUNT; ++at) TRY(read_output(self, at, output_data[at]));
  return MODEL_OK;
}

int model_input_count(void) { return INPUT_COUNT; }
int model_output_count(void) { return OUTPUT_COUNT; }
const model_tensor* model_input(int index) {
  return index >= 0 && index < INPUT_COUNT ? &inputs[index] : NULL;
}
const model_tensor* model_output(int index) {
  return index >= 0 && index < OUTPUT_COUNT ? &outputs[index] : NULL;
}
const char* model_last_error(void) { return last_error; }

const char* model_status_text(model_status status) {
  static const char* const texts[] = {
      "done",         "bad argument",      "bad weights file",       "out of memory",
      "wrong device", "the device failed", "a value is out of range"};
  return (unsigned)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}

model_status model_create(const char* weights_path, const model_options* options, model_instance** instance) {
  const model_options chosen = options != NULL ? *options : (model_options){0, 0};
  if (instance != NULL) *instance = NULL;
  if (instance == NULL || weights_path == NULL) return fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  if (chosen.threads < 0 || chosen.threads > 1024 || chosen.gpu < 0) {
    return fail(MODEL_BAD_ARGUMENT, "an option is out of range");
  }
  FILE* file = fopen(weights_path, "rbe");
  if (file == NULL) return fail(MODEL_BAD_WEIGHTS, "cannot read '%s': %s", weights_path, strerror(errno));
  model_instance* self = calloc(1, sizeof *self);
  if (self != NULL) turns_start(&self->turns);
  model_status status =
      self != NULL ? device_open(&self->device, chosen) : fail(MODEL_OUT_OF_MEMORY, "out of memory");
  if (status == MODEL_OK && (status = device_enter(&self->device)) == MODEL_OK) {
    status = set_up(self, file);
    device_leave(&self->device);
  }
  fclose(file);
  if (status == MODEL_OK) {
    *instance = self;
  } else {
    model_destroy(self);
  }
  return status;
}

model_status model_run(model_instance* instance, const void* const* input_data, void* const* output_data) {
  int complete = instance != NULL && (input_data != NULL || INPUT_COUNT == 0) && output_data != NULL;
  for (int at = 0; complete && at < INPUT_COUNT; ++at) {
    complete = input_data[at] != NULL || inputs[at].bytes == 0;
  }
  for (int at = 0; complete && at < OUTPUT_COUNT; ++at) {
    complete = output_data[at] != NULL || outputs[at].bytes == 0;
  }
  if (!complete) return fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  turns_enter(&instance->turns, &instance->device);
  model_status status = device_enter(&instance->device);
  if (status == MODEL_OK) {
    status = run_entered(instance, input_data, output_data);
    device_leave(&instance->device);
  }
  turns_leave(&instance->turns);
  return status;
}

void model_destroy(model_instance* instance) {
  if (instance == NULL) return;
  turns_enter(&instance->turns, &instance->device);
  device_close(&instance->device, instance->spaces, SPACES);
  free(instance);
}
