/* The functions of model.h. Each of Runnel's own files that this includes is pasted in when it is exported.
 */
#define _GNU_SOURCE
#define C_API static __attribute__((unused))
#include "model.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/deploy/library/taking_turns.h"
#include "engine/runtime/c/device_KIND.c"
#include "engine/runtime/c/plan_runner.h"
#include "plan.h"

struct model_instance {
  struct turns turns;
  struct device_driver* device;
  struct device_launch launches[sizeof launches / sizeof *launches];
  struct device_code code;
  struct plan_runner* runner;
};

static model_status plan_enter(struct device_driver* device) {
  return device->enter != NULL ? device->enter(device) : MODEL_OK;
}

static void plan_leave(struct device_driver* device) {
  if (device->leave != NULL) device->leave(device);
}

static model_status plan_read_weights(void* file, __attribute__((unused)) int constant, void* to,
                                      size_t bytes) {
  return fread(to, 1, bytes, file) == bytes ? MODEL_OK
                                            : device_fail(MODEL_BAD_WEIGHTS, "the weights file is cut short");
}

static model_status plan_set_up(model_instance* self, model_options options, FILE* file) {
  if (!(PLAN_RUNS_HERE))
    return device_fail(MODEL_WRONG_DEVICE, "this CPU lacks the instruction set %s", PLAN_INSTRUCTION_SET);
  if (options.threads == 0) options.threads = PLAN_THREADS;
  DEVICE_TRY(device_open_KIND(options, &self->device));
  char header[sizeof weights_header - 1];
  if (fread(header, sizeof header, 1, file) != 1 || memcmp(header, weights_header, sizeof header) != 0) {
    return device_fail(MODEL_BAD_WEIGHTS, "these are not the weights that were exported with this library");
  }
  self->code = plan_code;
  self->code.launches = memcpy(self->launches, launches, sizeof launches);
  DEVICE_TRY(plan_enter(self->device));
  model_status status = self->device->load(self->device, &self->code);
  if (status == MODEL_OK)
    status = plan_start(&plan_of_all, self->device, self->launches, plan_read_weights, file, &self->runner);
  plan_leave(self->device);
  return status;
}

int model_input_count(void) { return plan_of_all.input_count; }
int model_output_count(void) { return plan_of_all.tensor_count - plan_of_all.input_count; }

const model_tensor* model_input(int index) {
  return index >= 0 && index < model_input_count() ? &descriptions[index] : NULL;
}

const model_tensor* model_output(int index) {
  return index >= 0 && index < model_output_count() ? &descriptions[model_input_count() + index] : NULL;
}

const char* model_last_error(void) { return device_last_error(); }

const char* model_status_text(model_status status) {
  static const char* const texts[] = {
      "done",         "bad argument",      "bad weights file",       "out of memory",
      "wrong device", "the device failed", "a value is out of range"};
  return (unsigned)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}

model_status model_create(const char* weights_path, const model_options* options, model_instance** instance) {
  const model_options chosen = options != NULL ? *options : (model_options){0, 0};
  if (instance != NULL) *instance = NULL;
  if (instance == NULL || weights_path == NULL) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  if (chosen.threads < 0 || chosen.threads > 1024 || chosen.gpu < 0) {
    return device_fail(MODEL_BAD_ARGUMENT, "an option is out of range");
  }
  FILE* file = fopen(weights_path, "rbe");
  if (file == NULL)
    return device_fail(MODEL_BAD_WEIGHTS, "cannot read '%s': %s", weights_path, strerror(errno));
  model_instance* self = calloc(1, sizeof *self);
  if (self != NULL) turns_start(&self->turns);
  const model_status status =
      self != NULL ? plan_set_up(self, chosen, file) : device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  fclose(file);
  if (status == MODEL_OK) {
    *instance = self;
  } else {
    model_destroy(self);
  }
  return status;
}

int model_size_count(void) { return plan_of_all.sizes.count; }

const model_size* model_size_at(int index) {
  return index >= 0 && index < model_size_count() ? &plan_of_all.sizes.named[index] : NULL;
}

int model_cache_output(int input) {
  for (int at = 0; at < plan_of_all.cache_count; ++at) {
    if (caches[at].input == input) return caches[at].output - model_input_count();
  }
  return -1;
}

static model_status plan_shape_of(const model_tensor* tensor, const int64_t* sizes, int64_t* shape) {
  if (tensor == NULL) return device_fail(MODEL_BAD_ARGUMENT, "there is no such tensor");
  if ((sizes == NULL && model_size_count() > 0) || (shape == NULL && tensor->rank > 0))
    return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  int64_t values[sizeof terms / sizeof *terms];
  DEVICE_TRY(plan_evaluate(&plan_of_all.sizes, sizes, values));
  for (int d = 0; d < tensor->rank; ++d) shape[d] = values[shape_terms[tensor - descriptions][d]];
  return MODEL_OK;
}

model_status model_input_shape(int index, const int64_t* sizes, int64_t* shape) {
  return plan_shape_of(model_input(index), sizes, shape);
}

model_status model_output_shape(int index, const int64_t* sizes, int64_t* shape) {
  return plan_shape_of(model_output(index), sizes, shape);
}

/* Each size comes from the first dimension that is just that size. */
model_status model_find_sizes(const int64_t* const* input_shapes, int64_t* sizes) {
  if (input_shapes == NULL || (sizes == NULL && model_size_count() > 0))
    return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  const char* origins[model_size_count() + 1];
  memset((void*)origins, 0, sizeof origins);
  for (int input = 0; input < model_input_count(); ++input) {
    const model_tensor* tensor = &descriptions[input];
    for (int d = 0; d < tensor->rank; ++d) {
      if (input_shapes[input] == NULL) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
      const struct plan_term term = terms[shape_terms[input][d]];
      const int64_t found = input_shapes[input][d];
      if (term.op != PLAN_SIZE || (origins[term.a] != NULL && sizes[term.a] == found)) continue;
      if (origins[term.a] != NULL) {
        return device_fail(MODEL_BAD_ARGUMENT, "the size '%s' is %lld in input '%s', but %lld in input '%s'",
                           plan_of_all.sizes.named[term.a].name, (long long)found, tensor->name,
                           (long long)sizes[term.a], origins[term.a]);
      }
      origins[term.a] = tensor->name;
      sizes[term.a] = found;
    }
  }
  int64_t values[sizeof terms / sizeof *terms];
  DEVICE_TRY(plan_evaluate(&plan_of_all.sizes, sizes, values));
  for (int input = 0; input < model_input_count(); ++input) {
    for (int d = 0; d < descriptions[input].rank; ++d) {
      if (input_shapes[input][d] == values[shape_terms[input][d]]) continue;
      return device_fail(MODEL_BAD_ARGUMENT, "dimension %d of input '%s' is %lld, but must be %lld", d,
                         descriptions[input].name, (long long)input_shapes[input][d],
                         (long long)values[shape_terms[input][d]]);
    }
  }
  return MODEL_OK;
}

static model_status plan_take_turn(model_instance* instance, const int64_t* sizes, const void* const* inputs,
                                   void* const* outputs) {
  if (instance == NULL || (inputs == NULL && model_input_count() > 0) || outputs == NULL)
    return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  turns_enter(&instance->turns, instance->device);
  model_status status = plan_enter(instance->device);
  if (status == MODEL_OK) {
    status = plan_run(instance->runner, sizes, inputs, outputs);
    plan_leave(instance->device);
  }
  turns_leave(&instance->turns);
  return status;
}

model_status model_run(model_instance* instance, const void* const* inputs, void* const* outputs) {
  return plan_take_turn(instance, NULL, inputs, outputs);
}

model_status model_run_sized(model_instance* instance, const int64_t* sizes, const void* const* inputs,
                             void* const* outputs) {
  if (sizes == NULL && model_size_count() > 0) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  return plan_take_turn(instance, sizes, inputs, outputs);
}

void model_destroy(model_instance* instance) {
  struct device_driver* device = instance != NULL ? instance->device : NULL;
  if (device != NULL) {
    turns_enter(&instance->turns, device);
    const int is_entered = device->queue != NULL && plan_enter(device) == MODEL_OK;
    plan_end(instance->runner, is_entered);
    if (is_entered && instance->code.module != NULL) device->unload(device, &instance->code);
    if (is_entered) plan_leave(device);
    device->close(device);
  }
  free(instance);
}
