#include "engine/runtime/c/plan_instance.h"

#include <stdlib.h>
#include <string.h>

#include "engine/runtime/c/taking_turns.h"

struct model_instance {
  struct turns turns;
  atomic_int owners; /* Its creator, and its conversations. */
  atomic_int was_captured;
  const struct plan_program* program;
  struct device_driver* device;
  struct plan_runner* runner;
  /* Loading writes to the launches and the codes, so these are copies. */
  struct device_launch* launches;
  struct device_code codes[];
};

static model_status plan_enter(struct device_driver* device) {
  return device->enter != NULL ? device->enter(device) : MODEL_OK;
}

static void plan_leave(struct device_driver* device) {
  if (device->leave != NULL) device->leave(device);
}

static model_status plan_load(model_instance* self, plan_reader* read, void* source) {
  const struct plan_program* program = self->program;
  size_t count = 1;
  for (int at = 0; at < program->code_count; ++at) count += (size_t)program->codes[at].launch_count;
  struct device_launch* next = self->launches = calloc(count, sizeof *next);
  if (next == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  for (int at = 0; at < program->code_count; ++at) {
    struct device_code* code = &self->codes[at];
    *code = program->codes[at];
    code->launches = memcpy(next, code->launches, (size_t)code->launch_count * sizeof *next);
    next += code->launch_count;
    DEVICE_TRY(self->device->load(self->device, code));
  }
  return plan_start(program->plan, self->device, self->launches, read, source, &self->runner);
}

C_API model_status plan_create(const struct plan_program* program, device_opener* open, model_options options,
                               plan_reader* read, void* source, model_instance** made) {
  *made = NULL;
  if (options.threads < 1 || options.threads > 1024 || options.gpu < 0)
    return device_fail(MODEL_BAD_ARGUMENT, "an option is out of range");
  model_instance* self = calloc(1, sizeof *self + (size_t)program->code_count * sizeof *self->codes);
  if (self == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  self->program = program;
  atomic_init(&self->owners, 1);
  turns_start(&self->turns);
  model_status status = open(options, &self->device);
  if (status == MODEL_OK) status = plan_enter(self->device);
  if (status == MODEL_OK) {
    status = plan_load(self, read, source);
    plan_leave(self->device);
  }
  if (status == MODEL_OK) {
    *made = self;
  } else {
    plan_destroy(self);
  }
  return status;
}

C_API void plan_destroy(model_instance* self) {
  if (self == NULL || atomic_fetch_sub(&self->owners, 1) > 1) return;
  struct device_driver* device = self->device;
  if (device != NULL) {
    turns_enter(&self->turns, device);
    const int is_entered = device->queue != NULL && plan_enter(device) == MODEL_OK;
    plan_end(self->runner, is_entered);
    for (int at = 0; is_entered && at < self->program->code_count; ++at) {
      if (self->codes[at].module != NULL) device->unload(device, &self->codes[at]);
    }
    if (is_entered) plan_leave(device);
    device->close(device);
  }
  free(self->launches);
  free(self);
}

C_API model_status plan_shape(const struct plan_program* program, int tensor, const int64_t* sizes,
                              int64_t* shape) {
  int64_t values[program->plan->sizes.term_count];
  DEVICE_TRY(plan_evaluate(&program->plan->sizes, sizes, values));
  for (int d = 0; d < program->descriptions[tensor].rank; ++d)
    shape[d] = values[program->shape_terms[tensor][d]];
  return MODEL_OK;
}

/* Each size comes from the first dimension that is just that size. */
static model_status plan_read_sizes(const struct plan_program* program, const int64_t* const* input_shapes,
                                    int64_t* sizes) {
  const struct plan_sizes* known = &program->plan->sizes;
  const char* origins[known->count + 1];
  memset((void*)origins, 0, sizeof origins);
  for (int input = 0; input < program->plan->input_count; ++input) {
    const model_tensor* tensor = &program->descriptions[input];
    for (int d = 0; input_shapes[input] != NULL && d < tensor->rank; ++d) {
      const struct plan_term term = known->terms[program->shape_terms[input][d]];
      if (term.op != PLAN_SIZE) continue;
      const model_size* size = &known->named[term.a];
      const int64_t found = input_shapes[input][d];
      if (origins[term.a] != NULL && sizes[term.a] != found) {
        return device_fail(MODEL_BAD_ARGUMENT, "the size '%s' is %lld in input '%s', but %lld in input '%s'",
                           size->name, (long long)found, tensor->name, (long long)sizes[term.a],
                           origins[term.a]);
      }
      if (found < size->low || found > size->high) {
        return device_fail(MODEL_BAD_ARGUMENT,
                           "the size '%s' is %lld, outside the range %lld..%lld, in input '%s'", size->name,
                           (long long)found, (long long)size->low, (long long)size->high, tensor->name);
      }
      if (origins[term.a] == NULL) origins[term.a] = tensor->name;
      sizes[term.a] = found;
    }
  }
  return MODEL_OK;
}

C_API model_status plan_find_sizes(const struct plan_program* program, const int64_t* const* input_shapes,
                                   int64_t* sizes) {
  DEVICE_TRY(plan_read_sizes(program, input_shapes, sizes));
  int64_t values[program->plan->sizes.term_count];
  DEVICE_TRY(plan_evaluate(&program->plan->sizes, sizes, values));
  for (int input = 0; input < program->plan->input_count; ++input) {
    const model_tensor* tensor = &program->descriptions[input];
    for (int d = 0; input_shapes[input] != NULL && d < tensor->rank; ++d) {
      const int64_t wanted = values[program->shape_terms[input][d]];
      if (input_shapes[input][d] == wanted) continue;
      return device_fail(MODEL_BAD_ARGUMENT, "dimension %d of input '%s' is %lld, but must be %lld", d,
                         tensor->name, (long long)input_shapes[input][d], (long long)wanted);
    }
  }
  return MODEL_OK;
}

/* The work stays on the instance's own queue, so calls from different streams cannot overtake each other. */
static model_status plan_run_between(model_instance* self, struct plan_request request, void* stream) {
  struct device_driver* device = self->device;
  DEVICE_TRY(device->order(device, stream, device->queue));
  const model_status status = plan_run(self->runner, request, 1);
  /* Also after a failure, since the inputs may still be being read. */
  const model_status ordered = device->order(device, device->queue, stream);
  return status != MODEL_OK ? status : ordered;
}

static model_status plan_run_on_gpu(model_instance* self, struct plan_request request, void* stream) {
  struct device_driver* device = self->device;
  const struct plan_tables* plan = self->program->plan;
  if (device->order == NULL)
    return device_fail(MODEL_WRONG_DEVICE, "this model is compiled for a CPU, and takes no GPU memory");
  for (int at = 0; at < plan->tensor_count; ++at) {
    const int is_input = at < plan->input_count;
    const void* data = is_input ? request.inputs[at] : request.outputs[at - plan->input_count];
    if (data == NULL || device->holds(device, data)) continue;
    return device_fail(MODEL_BAD_ARGUMENT, "%s '%s' is not in the memory of the instance's GPU",
                       is_input ? "input" : "output", self->program->descriptions[at].name);
  }
  int is_captured = 0;
  DEVICE_TRY(device->is_captured(device, stream, &is_captured));
  if (!is_captured) return plan_run_between(self, request, stream);
  DEVICE_TRY(plan_run_captured(self->runner, request, stream));
  atomic_store(&self->was_captured, 1);
  return MODEL_OK;
}

C_API model_status plan_take_turn(model_instance* self, struct plan_request request, void* const* stream) {
  if (self == NULL || request.outputs == NULL ||
      (request.inputs == NULL && self->program->plan->input_count > 0))
    return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  turns_enter(&self->turns, self->device);
  model_status status = plan_enter(self->device);
  if (status == MODEL_OK) {
    status = stream != NULL ? plan_run_on_gpu(self, request, *stream) : plan_run(self->runner, request, 0);
    plan_leave(self->device);
  }
  turns_leave(&self->turns);
  return status;
}

C_API int plan_was_captured(const model_instance* self) { return atomic_load(&self->was_captured); }

C_API model_status plan_begin_conversation(model_instance* self, model_conversation** made) {
  if (made != NULL) *made = NULL;
  if (self == NULL || made == NULL) return device_fail(MODEL_BAD_ARGUMENT, "a pointer is null");
  model_conversation* conversation = calloc(1, sizeof *conversation);
  if (conversation == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  conversation->instance = self;
  atomic_fetch_add(&self->owners, 1);
  turns_enter(&self->turns, self->device);
  model_status status = plan_enter(self->device);
  if (status == MODEL_OK) {
    status = plan_keep(self->runner, &conversation->kept);
    plan_leave(self->device);
  }
  turns_leave(&self->turns);
  if (status == MODEL_OK) {
    *made = conversation;
  } else {
    plan_end_conversation(conversation);
  }
  return status;
}

C_API void plan_end_conversation(model_conversation* conversation) {
  if (conversation == NULL) return;
  model_instance* self = conversation->instance;
  turns_enter(&self->turns, self->device);
  const int is_entered = plan_enter(self->device) == MODEL_OK;
  plan_drop(self->runner, conversation->kept, is_entered);
  if (is_entered) plan_leave(self->device);
  turns_leave(&self->turns);
  free(conversation);
  plan_destroy(self);
}
