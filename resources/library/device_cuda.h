/* Runs the compiled kernels.cu as one CUDA graph. Part of model.c. The driver is opened at run time and its
 * few functions are declared here, so building needs no CUDA Toolkit. */
#include <dlfcn.h>

struct launch {
  const char* symbol;
  unsigned blocks, threads, shared_bytes;
  int parameter_count;
};

#include "plan.h"

enum {
  NO_MEMORY_ERROR = 2,
  NO_DEVICE_ERROR = 100,
  BAD_ORDINAL_ERROR = 101,
  NO_BINARY_ERROR = 209,
  BAD_PTX_ERROR = 218,
  NO_PTX_COMPILER_ERROR = 221,
  NEWER_PTX_ERROR = 222
};
enum { NON_BLOCKING_STREAM = 1, THREAD_LOCAL_CAPTURE = 1, DYNAMIC_SHARED_ATTRIBUTE = 8 };

#define DRIVER_FUNCTIONS(X)                                                                               \
  X(cuInit, (unsigned))                                                                                   \
  X(cuGetErrorName, (int, const char**))                                                                  \
  X(cuDeviceGet, (int*, int))                                                                             \
  X(cuDevicePrimaryCtxRetain, (void**, int))                                                              \
  X(cuDevicePrimaryCtxRelease_v2, (int))                                                                  \
  X(cuCtxPushCurrent_v2, (void*))                                                                         \
  X(cuCtxPopCurrent_v2, (void**))                                                                         \
  X(cuMemAlloc_v2, (float**, size_t))                                                                     \
  X(cuMemFree_v2, (float*))                                                                               \
  X(cuMemcpyHtoDAsync_v2, (float*, const float*, size_t, void*))                                          \
  X(cuMemcpyDtoHAsync_v2, (float*, const float*, size_t, void*))                                          \
  X(cuModuleLoadData, (void**, const void*))                                                              \
  X(cuModuleUnload, (void*))                                                                              \
  X(cuModuleGetFunction, (void**, void*, const char*))                                                    \
  X(cuFuncSetAttribute, (void*, int, int))                                                                \
  X(cuLaunchKernel,                                                                                       \
    (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**)) \
  X(cuStreamCreate, (void**, unsigned))                                                                   \
  X(cuStreamDestroy_v2, (void*))                                                                          \
  X(cuStreamSynchronize, (void*))                                                                         \
  X(cuStreamBeginCapture_v2, (void*, int))                                                                \
  X(cuStreamEndCapture, (void*, void**))                                                                  \
  X(cuGraphInstantiateWithFlags, (void**, void*, unsigned long long))                                     \
  X(cuGraphLaunch, (void*, void*))                                                                        \
  X(cuGraphDestroy, (void*))                                                                              \
  X(cuGraphExecDestroy, (void*))

struct device {
#define DECLARE(name, parameters) int(*name) parameters;
  DRIVER_FUNCTIONS(DECLARE)
  int handle;
  int is_in_a_forked_child;
  void *context, *module, *stream, *graph;
  void* functions[LAUNCH_COUNT + 1];
};

static model_status device_check(struct device* device, int result, const char* action) {
  if (result == 0) return MODEL_OK;
  const char* name = NULL;
  device->cuGetErrorName(result, &name);
  const int wrong = result == NO_DEVICE_ERROR || result == BAD_ORDINAL_ERROR || result == NO_BINARY_ERROR ||
                    result == BAD_PTX_ERROR || result == NO_PTX_COMPILER_ERROR || result == NEWER_PTX_ERROR;
  return fail(wrong                       ? MODEL_WRONG_DEVICE
              : result == NO_MEMORY_ERROR ? MODEL_OUT_OF_MEMORY
                                          : MODEL_DEVICE_FAILED,
              "%s gave %s", action, name != NULL ? name : "an unknown error");
}
#define DRIVER(name, ...) TRY(device_check(device, device->name(__VA_ARGS__), #name))

/* The driver's state does not survive a fork, and a call to it there may hang. */
static void device_after_fork(struct device* device) { device->is_in_a_forked_child = 1; }

static model_status device_enter(struct device* device) {
  if (device->is_in_a_forked_child) {
    return fail(MODEL_DEVICE_FAILED,
                "CUDA does not work after a fork; create the instance in the child, not before");
  }
  DRIVER(cuCtxPushCurrent_v2, device->context);
  return MODEL_OK;
}

static void device_leave(struct device* device) {
  void* context = NULL;
  device->cuCtxPopCurrent_v2(&context);
}

/* A stream that ignores the default one lets another instance copy while this one records. */
static model_status device_load(struct device* device) {
  DRIVER(cuStreamCreate, &device->stream, NON_BLOCKING_STREAM);
  /* The cubin fits one generation of GPUs. For a later one, the driver compiles the PTX. */
  const int loaded = device->cuModuleLoadData(&device->module, cubin);
  if (loaded == NO_BINARY_ERROR) {
    DRIVER(cuModuleLoadData, &device->module, ptx);
  } else {
    TRY(device_check(device, loaded, "cuModuleLoadData"));
  }
  for (int at = 0; at < LAUNCH_COUNT; ++at) {
    DRIVER(cuModuleGetFunction, &device->functions[at], device->module, launches[at].symbol);
    const int bytes = (int)launches[at].shared_bytes;
    if (bytes > 0 &&
        device->cuFuncSetAttribute(device->functions[at], DYNAMIC_SHARED_ATTRIBUTE, bytes) != 0) {
      return fail(MODEL_WRONG_DEVICE, "a kernel needs %d bytes of shared memory, and this GPU has fewer",
                  bytes);
    }
  }
  return MODEL_OK;
}

static model_status device_open(struct device* device, model_options options) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) return fail(MODEL_WRONG_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
  void* function = NULL;
#define FIND(name, parameters)                                            \
  if ((function = dlsym(library, #name)) == NULL)                         \
    return fail(MODEL_WRONG_DEVICE, "the NVIDIA driver lacks %s", #name); \
  memcpy(&device->name, &function, sizeof function);
  DRIVER_FUNCTIONS(FIND)
  DRIVER(cuInit, 0);
  DRIVER(cuDeviceGet, &device->handle, options.gpu);
  DRIVER(cuDevicePrimaryCtxRetain, &device->context, device->handle);
  TRY(device_enter(device));
  const model_status status = device_load(device);
  device_leave(device);
  return status;
}

static model_status device_allocate(struct device* device, float** memory, size_t elements) {
  DRIVER(cuMemAlloc_v2, memory, (elements + 1) * sizeof(float));
  return MODEL_OK;
}

static void device_free(struct device* device, float* memory) {
  if (memory != NULL) device->cuMemFree_v2(memory);
}

static void device_close(struct device* device, float* const* memory, int count) {
  if (device->context == NULL || device->is_in_a_forked_child) return;
  if (device->cuCtxPushCurrent_v2(device->context) == 0) {
    for (int at = 0; at < count; ++at) device_free(device, memory[at]);
    if (device->graph != NULL) device->cuGraphExecDestroy(device->graph);
    if (device->module != NULL) device->cuModuleUnload(device->module);
    if (device->stream != NULL) device->cuStreamDestroy_v2(device->stream);
    device_leave(device);
  }
  device->cuDevicePrimaryCtxRelease_v2(device->handle);
}

static model_status device_write(struct device* device, float* to, const float* from, size_t elements) {
  DRIVER(cuMemcpyHtoDAsync_v2, to, from, elements * sizeof(float), device->stream);
  DRIVER(cuStreamSynchronize, device->stream);
  return MODEL_OK;
}

static model_status device_read(struct device* device, float* to, const float* from, size_t elements) {
  DRIVER(cuMemcpyDtoHAsync_v2, to, from, elements * sizeof(float), device->stream);
  DRIVER(cuStreamSynchronize, device->stream);
  return MODEL_OK;
}

static model_status device_launch(struct device* device, int index, float* const* values) {
  const struct launch* launch = &launches[index];
  void* arguments[PARAMETER_COUNT + 1];
  for (int at = 0; at < launch->parameter_count; ++at) arguments[at] = (void*)&values[at];
  DRIVER(cuLaunchKernel, device->functions[index], launch->blocks, 1, 1, launch->threads, 1, 1,
         launch->shared_bytes, device->stream, arguments, NULL);
  return MODEL_OK;
}

static model_status device_record(struct device* device, model_status (*work)(void*), void* context) {
  DRIVER(cuStreamBeginCapture_v2, device->stream, THREAD_LOCAL_CAPTURE);
  model_status status = work(context);
  void* graph = NULL;
  const int ended = device->cuStreamEndCapture(device->stream, &graph); /* It must end either way. */
  if (status == MODEL_OK) status = device_check(device, ended, "cuStreamEndCapture");
  if (status == MODEL_OK) {
    status = device_check(device, device->cuGraphInstantiateWithFlags(&device->graph, graph, 0),
                          "cuGraphInstantiate");
  }
  if (graph != NULL) device->cuGraphDestroy(graph);
  return status;
}

static model_status device_run(struct device* device, model_status (*work)(void*), void* context) {
  if (device->graph == NULL) TRY(device_record(device, work, context));
  DRIVER(cuGraphLaunch, device->graph, device->stream);
  return MODEL_OK;
}
