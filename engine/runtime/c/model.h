/* A neural network, compiled by Runnel. export.json lists its device, its tensors and its kernels.
 *
 * Instances share nothing, so several can run at once. Any thread may call an instance, and its calls take
 * turns. A CPU instance also works in the child of a fork(). */
#ifndef MODEL_H
#define MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  MODEL_OK = 0,
  MODEL_BAD_ARGUMENT = 1,  /* A null pointer, or an option or a size out of range. */
  MODEL_BAD_WEIGHTS = 2,   /* The file is missing, damaged, or of another export. */
  MODEL_OUT_OF_MEMORY = 3, /* On the host or the device, or no more threads. */
  MODEL_WRONG_DEVICE = 4,  /* The machine lacks the instruction set, the GPU or its driver. */
  MODEL_DEVICE_FAILED = 5, /* The GPU's driver reported an error. */
  MODEL_OUT_OF_RANGE = 6   /* An index left its tensor, or an integer is undefined. No output is written. */
} model_status;

/* The numbers are ONNX's. A bool is one byte. */
typedef enum {
  MODEL_FLOAT32 = 1,
  MODEL_UINT8 = 2,
  MODEL_INT8 = 3,
  MODEL_UINT16 = 4,
  MODEL_INT16 = 5,
  MODEL_INT32 = 6,
  MODEL_INT64 = 7,
  MODEL_BOOL = 9,
  MODEL_FLOAT16 = 10,
  MODEL_UINT32 = 12,
  MODEL_UINT64 = 13,
  MODEL_BFLOAT16 = 16
} model_type;

/* A size that each run chooses, from `low` to `high`. */
typedef struct {
  const char* name;
  int64_t low, high;
} model_size;

/* A dense row-major array. If the model has sizes, this is the array at the largest ones. */
typedef struct {
  const char* name;
  model_type type;
  int rank;
  const int64_t* shape;
  size_t elements;
  size_t bytes;
} model_tensor;

typedef struct {
  int threads; /* On a CPU, at most. 0 takes as many as the kernels were tuned for. */
  int gpu;     /* Which GPU, from 0. */
} model_options;

typedef struct model_instance model_instance;
typedef struct model_conversation model_conversation;

int model_input_count(void);
int model_output_count(void);
/* Null if there is no such tensor. */
const model_tensor* model_input(int index);
const model_tensor* model_output(int index);

/* Loads the file model.weights. `options` may be null. On failure `*instance` is null. */
model_status model_create(const char* weights_path, const model_options* options, model_instance** instance);

/* Takes one pointer to host memory for each input and each output, and returns when the outputs are there.
 * That of a tensor without elements may be null. On a CPU, tensors that start on a multiple of 4
 * bytes are used in place, and the others are copied. */
model_status model_run(model_instance* instance, const void* const* inputs, void* const* outputs);

/* A model that was exported for ranges has sizes, and `model_run` takes the largest. Each `sizes` below has
 * one value for each of them. */
int model_size_count(void);
const model_size* model_size_at(int index);

/* Reads the sizes from the shape of each input, and fails if the shapes disagree or do not fit. */
model_status model_find_sizes(const int64_t* const* input_shapes, int64_t* sizes);
/* `shape` gets as many values as the tensor's rank. */
model_status model_input_shape(int index, const int64_t* sizes, int64_t* shape);
model_status model_output_shape(int index, const int64_t* sizes, int64_t* shape);

/* As `model_run`, on tensors that are dense at these sizes. */
model_status model_run_sized(model_instance* instance, const int64_t* sizes, const void* const* inputs,
                             void* const* outputs);

/* As `model_run_sized`, on tensors in the memory of the instance's GPU. `stream` is a cudaStream_t, or null
 * for the default stream. The run follows the work that the stream has so far, and later work on it follows
 * the run. So the call does not wait for the outputs, unless the model has checks.
 *
 * If the stream is being captured, the run becomes a part of that graph, which the instance must outlive. A
 * model with checks is refused there, and the capture stays as it was. */
model_status model_run_on_gpu(model_instance* instance, const int64_t* sizes, const void* const* inputs,
                              void* const* outputs, void* stream);

/* If an input is a cache, as a decoder's past keys are, this gives the output that continues it, and
 * otherwise -1. That output may be null in any run, and is then not copied out. */
int model_cache_output(int input);

/* A conversation keeps each cache from run to run, and adds only the new rows. Any number of them share one
 * instance, with its weights and its turns. On failure `*conversation` is null. */
model_status model_conversation_create(model_instance* instance, model_conversation** conversation);

/* As `model_run_sized` and `model_run_on_gpu`. Pass null for a cache's input to go on from the first rows of
 * what the conversation keeps. A graph cannot capture such a run. */
model_status model_conversation_run(model_conversation* conversation, const int64_t* sizes,
                                    const void* const* inputs, void* const* outputs);
model_status model_conversation_run_on_gpu(model_conversation* conversation, const int64_t* sizes,
                                           const void* const* inputs, void* const* outputs, void* stream);

/* Both accept null. An instance's conversations still work after it is destroyed, and the last frees it. */
void model_conversation_destroy(model_conversation* conversation);
void model_destroy(model_instance* instance);

const char* model_status_text(model_status status);
/* What went wrong in this thread's last failed call, in detail. */
const char* model_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
