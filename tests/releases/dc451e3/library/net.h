/* A neural network, compiled by Runnel. export.json lists its device, its tensors and its kernels.
 *
 * Instances share nothing, so several can run at once. One instance runs one call at a time. */
#ifndef NET_H
#define NET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  NET_OK = 0,
  NET_BAD_ARGUMENT = 1,  /* A null pointer, or an option out of range. */
  NET_BAD_WEIGHTS = 2,   /* The file is missing, cut short, or of another export. */
  NET_OUT_OF_MEMORY = 3, /* On the host or the device, or no more threads. */
  NET_WRONG_DEVICE = 4,  /* The machine lacks the instruction set, the GPU or its driver. */
  NET_DEVICE_FAILED = 5, /* The GPU's driver reported an error. */
  NET_OUT_OF_RANGE = 6   /* An index left its tensor, or an integer passed 2^24. No output is written. */
} net_status;

/* The numbers are ONNX's. A bool is one byte. */
typedef enum {
  NET_FLOAT32 = 1,
  NET_UINT8 = 2,
  NET_INT8 = 3,
  NET_UINT16 = 4,
  NET_INT16 = 5,
  NET_INT32 = 6,
  NET_INT64 = 7,
  NET_BOOL = 9,
  NET_UINT32 = 12,
  NET_UINT64 = 13
} net_type;

/* A dense row-major array. */
typedef struct {
  const char* name;
  net_type type;
  int rank;
  const int64_t* shape;
  size_t elements;
  size_t bytes;
} net_tensor;

typedef struct {
  int threads; /* On a CPU. 0 takes as many as the kernels were tuned for, or all allowed cores if fewer. */
  int gpu;     /* Which GPU, from 0. */
} net_options;

typedef struct net_instance net_instance;

int net_input_count(void);
int net_output_count(void);
/* Null if there is no such tensor. */
const net_tensor* net_input(int index);
const net_tensor* net_output(int index);

/* Loads the file net.weights. `options` may be null. On failure `*instance` is null. */
net_status net_create(const char* weights_path, const net_options* options, net_instance** instance);

/* Takes one pointer to host memory for each input and each output, and returns when the outputs are there. */
net_status net_run(net_instance* instance, const void* const* inputs, void* const* outputs);

/* Accepts null. */
void net_destroy(net_instance* instance);

const char* net_status_text(net_status status);
/* What went wrong in this thread's last failed call, in detail. */
const char* net_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
