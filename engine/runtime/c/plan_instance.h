/* An instance of a compiled model, as model.h promises it. An exported library and Python's `Model` are both
 * thin layers over this. */
#ifndef RUNNEL_PLAN_INSTANCE_H
#define RUNNEL_PLAN_INSTANCE_H

#include "engine/runtime/c/plan_runner.h"

/* All that the instances of a model share. It must outlive them. */
struct plan_program {
  const struct plan_tables* plan;
  const model_tensor* descriptions; /* Of the plan's tensors. */
  const int* const* shape_terms;    /* For each dimension of each of them. */
  const struct device_code* codes;  /* The plan counts through their launches in turn. */
  int code_count;
};

/* After a failure, `*made` is null. */
C_API model_status plan_create(const struct plan_program* program, device_opener* open, model_options options,
                               plan_reader* read, void* source, model_instance** made);
/* Accepts null. */
C_API void plan_destroy(model_instance* instance);

/* As `model_find_sizes`. It skips an input whose shape is null, and keeps a size that no other input has. */
C_API model_status plan_find_sizes(const struct plan_program* program, const int64_t* const* input_shapes,
                                   int64_t* sizes);
/* `tensor` counts through the inputs, and then the outputs. */
C_API model_status plan_shape(const struct plan_program* program, int tensor, const int64_t* sizes,
                              int64_t* shape);

/* As `model_run_sized`, or if `stream` is not null, as `model_run_on_gpu` with `*stream`. */
C_API model_status plan_take_turn(model_instance* instance, struct plan_request request, void* const* stream);
/* Whether a graph of the caller's may refer to the instance. */
C_API int plan_was_captured(const model_instance* instance);

struct model_conversation {
  model_instance* instance;
  struct plan_kept* kept; /* For its requests. */
};

/* As `model_conversation_create` and `model_conversation_destroy`. */
C_API model_status plan_begin_conversation(model_instance* instance, model_conversation** made);
C_API void plan_end_conversation(model_conversation* conversation);

#endif
