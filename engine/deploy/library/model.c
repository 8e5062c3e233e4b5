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

#include "engine/runtime/c/checksum.h"
#include "engine/runtime/c/device_KIND.c"
#include "engine/runtime/c/plan_instance.h"
#include "plan.h"

static const struct plan_program program = {&plan_of_all, descriptions, shape_terms, &plan_code, 1};

static model_status plan_read_weights(void* file, int constant, void* to, size_t bytes) {
  if (fread(to, 1, bytes, file) != bytes)
    return device_fail(MODEL_BAD_WEIGHTS, "the weights file is cut short");
  if (checksum_of(to, bytes) == weights_checksums[constant]) return MODEL_OK;
  return device_fail(MODEL_BAD_WEIGHTS, "the weights file is damaged in the %zu bytes before byte %ld", bytes,
                     ftell(file));
}

static model_status plan_set_up(model_options options, FILE* file, model_instance** instance) {
  if (!(PLAN_RUNS_HERE))
    return device_fail(MODEL_WRONG_DEVICE, "this CPU lacks the instruction set %s", PLAN_INSTRUCTION_SET);
  char header[sizeof weights_header - 1];
  if (fread(header, sizeof header, 1, file) != 1 || memcmp(header, weights_header, sizeof header) != 0) {
    return device_fail(MODEL_BAD_WEIGHTS, "these are not the weights that were exported with this library");
  }
  if (options.threads == 0) options.threads = PLAN_THREADS;
  return plan_create(&program, device_open_KIND, options, plan_read_weights, file, instance);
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
  if (instance != NULL) *instance = NULL;
  if (instance == NULL || weights_path == NULL) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  FILE* file = fopen(weights_path, "rbe");
  if (file == NULL)
    return device_fail(MODEL_BAD_WEIGHTS, "cannot read '%s': %s", weights_path, strerror(errno));
  const model_status status = plan_set_up(options != NULL ? *options : (model_options){0, 0}, file, instance);
  fclose(file);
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
  return plan_shape(&program, (int)(tensor - descriptions), sizes, shape);
}

model_status model_input_shape(int index, const int64_t* sizes, int64_t* shape) {
  return plan_shape_of(model_input(index), sizes, shape);
}

model_status model_output_shape(int index, const int64_t* sizes, int64_t* shape) {
  return plan_shape_of(model_output(index), sizes, shape);
}

model_status model_find_sizes(const int64_t* const* input_shapes, int64_t* sizes) {
  int is_null = input_shapes == NULL || (sizes == NULL && model_size_count() > 0);
  for (int input = 0; !is_null && input < model_input_count(); ++input)
    is_null = input_shapes[input] == NULL && descriptions[input].rank > 0;
  return is_null ? device_fail(MODEL_BAD_ARGUMENT, "a pointer is null")
                 : plan_find_sizes(&program, input_shapes, sizes);
}

model_status model_run(model_instance* instance, const void* const* inputs, void* const* outputs) {
  return plan_take_turn(instance, (struct plan_request){NULL, inputs, outputs, NULL}, NULL);
}

static model_status plan_run_sized(model_instance* instance, struct plan_request request,
                                   void* const* stream) {
  if (request.sizes == NULL && model_size_count() > 0)
    return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  return plan_take_turn(instance, request, stream);
}

model_status model_run_sized(model_instance* instance, const int64_t* sizes, const void* const* inputs,
                             void* const* outputs) {
  return plan_run_sized(instance, (struct plan_request){sizes, inputs, outputs, NULL}, NULL);
}

model_status model_run_on_gpu(model_instance* instance, const int64_t* sizes, const void* const* inputs,
                              void* const* outputs, void* stream) {
  return plan_run_sized(instance, (struct plan_request){sizes, inputs, outputs, NULL}, &stream);
}

model_status model_conversation_create(model_instance* instance, model_conversation** conversation) {
  return plan_begin_conversation(instance, conversation);
}

model_status model_conversation_run(model_conversation* conversation, const int64_t* sizes,
                                    const void* const* inputs, void* const* outputs) {
  if (conversation == NULL) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  const struct plan_request request = {sizes, inputs, outputs, conversation->kept};
  return plan_run_sized(conversation->instance, request, NULL);
}

model_status model_conversation_run_on_gpu(model_conversation* conversation, const int64_t* sizes,
                                           const void* const* inputs, void* const* outputs, void* stream) {
  if (conversation == NULL) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  const struct plan_request request = {sizes, inputs, outputs, conversation->kept};
  return plan_run_sized(conversation->instance, request, &stream);
}

void model_conversation_destroy(model_conversation* conversation) { plan_end_conversation(conversation); }

void model_destroy(model_instance* instance) { plan_destroy(instance); }
