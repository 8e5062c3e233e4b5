/* Runs kernels on an NVIDIA GPU. The driver is opened at run time and its few functions are declared here, so
 * building needs no CUDA Toolkit. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "engine/runtime/c/device.h"

enum {
  NO_MEMORY_ERROR = 2,
  NO_DEVICE_ERROR = 100,
  BAD_ORDINAL_ERROR = 101,
  NO_BINARY_ERROR = 209,
  BAD_PTX_ERROR = 218,
  NO_PTX_COMPILER_ERROR = 221,
  NEWER_PTX_ERROR = 222
};
enum {
  NON_BLOCKING_STREAM = 1,
  THREAD_LOCAL_CAPTURE = 1,
  RELAXED_CAPTURE = 2,
  UNTIMED_EVENT = 2,
  POINTER_ORDINAL_ATTRIBUTE = 9,
  MAX_THREADS_ATTRIBUTE = 0,
  DYNAMIC_SHARED_ATTRIBUTE = 8
};

/* The driver's CUDA_KERNEL_NODE_PARAMS_v2. */
struct device_kernel_node {
  void* function;
  unsigned grid[3], block[3], shared_bytes;
  void **arguments, **extra;
  void *kernel, *context;
};

/* Nodes are revised in the graph that is ready to run, by their names in the one that it was made from. */
struct device_graph {
  void *captured, *ready;
};

#define DRIVER_FUNCTIONS(X)                                                                               \
  X(cuInit, (unsigned))                                                                                   \
  X(cuGetErrorName, (int, const char**))                                                                  \
  X(cuDeviceGet, (int*, int))                                                                             \
  X(cuDevicePrimaryCtxRetain, (void**, int))                                                              \
  X(cuDevicePrimaryCtxRelease_v2, (int))                                                                  \
  X(cuCtxPushCurrent_v2, (void*))                                                                         \
  X(cuCtxPopCurrent_v2, (void**))                                                                         \
  X(cuMemAlloc_v2, (void**, size_t))                                                                      \
  X(cuMemFree_v2, (void*))                                                                                \
  X(cuMemAllocAsync, (void**, size_t, void*))                                                             \
  X(cuMemFreeAsync, (void*, void*))                                                                       \
  X(cuMemcpyHtoDAsync_v2, (void*, const void*, size_t, void*))                                            \
  X(cuMemcpyDtoHAsync_v2, (void*, const void*, size_t, void*))                                            \
  X(cuMemcpyDtoDAsync_v2, (void*, const void*, size_t, void*))                                            \
  X(cuPointerGetAttribute, (void*, int, const void*))                                                     \
  X(cuEventCreate, (void**, unsigned))                                                                    \
  X(cuEventDestroy_v2, (void*))                                                                           \
  X(cuEventRecord, (void*, void*))                                                                        \
  X(cuStreamWaitEvent, (void*, void*, unsigned))                                                          \
  X(cuModuleLoadData, (void**, const void*))                                                              \
  X(cuModuleUnload, (void*))                                                                              \
  X(cuModuleGetFunction, (void**, void*, const char*))                                                    \
  X(cuFuncGetAttribute, (int*, int, void*))                                                               \
  X(cuFuncSetAttribute, (void*, int, int))                                                                \
  X(cuLaunchKernel,                                                                                       \
    (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**)) \
  X(cuStreamCreate, (void**, unsigned))                                                                   \
  X(cuStreamDestroy_v2, (void*))                                                                          \
  X(cuStreamSynchronize, (void*))                                                                         \
  X(cuStreamBeginCapture_v2, (void*, int))                                                                \
  X(cuStreamIsCapturing, (void*, int*))                                                                   \
  X(cuStreamGetCaptureInfo_v2, (void*, int*, uint64_t*, void**, void* const**, size_t*))                  \
  X(cuThreadExchangeStreamCaptureMode, (int*))                                                            \
  X(cuStreamEndCapture, (void*, void**))                                                                  \
  X(cuGraphInstantiateWithFlags, (void**, void*, unsigned long long))                                     \
  X(cuGraphExecKernelNodeSetParams_v2, (void*, void*, const struct device_kernel_node*))                  \
  X(cuGraphLaunch, (void*, void*))                                                                        \
  X(cuGraphDestroy, (void*))                                                                              \
  X(cuGraphExecDestroy, (void*))

struct device_cuda {
  struct device_driver driver;
#define DECLARE(name, parameters) int(*name) parameters;
  DRIVER_FUNCTIONS(DECLARE)
  int ordinal, handle;
  int is_in_a_forked_child;
  int callers_capture_mode;
  void* context;
  void* event; /* It carries the order from one stream to another. */
};

#define CUDA ((struct device_cuda*)driver)

static model_status device_check(struct device_driver* driver, int result, const char* action) {
  if (result == 0) return MODEL_OK;
  const char* name = NULL;
  CUDA->cuGetErrorName(result, &name);
  const int wrong = result == NO_DEVICE_ERROR || result == BAD_ORDINAL_ERROR || result == NO_BINARY_ERROR ||
                    result == BAD_PTX_ERROR || result == NO_PTX_COMPILER_ERROR || result == NEWER_PTX_ERROR;
  return device_fail(wrong                       ? MODEL_WRONG_DEVICE
                     : result == NO_MEMORY_ERROR ? MODEL_OUT_OF_MEMORY
                                                 : MODEL_DEVICE_FAILED,
                     "%s gave %s", action, name != NULL ? name : "an unknown error");
}

#define DRIVER(name, ...) device_check(driver, CUDA->name(__VA_ARGS__), #name)

/* The driver's state does not survive a fork, and a call to it there may hang. */
static void device_after_fork(struct device_driver* driver) { CUDA->is_in_a_forked_child = 1; }

/* While any thread of the program captures a graph, an allocation or a wait would by default ruin that
 * capture. The work on this device's own stream is no part of it, and the relaxed mode says so. */
static model_status device_enter(struct device_driver* driver) {
  if (CUDA->is_in_a_forked_child) {
    return device_fail(MODEL_DEVICE_FAILED,
                       "CUDA does not work after a fork; create the instance in the child, not before");
  }
  DEVICE_TRY(DRIVER(cuCtxPushCurrent_v2, CUDA->context));
  CUDA->callers_capture_mode = RELAXED_CAPTURE;
  CUDA->cuThreadExchangeStreamCaptureMode(&CUDA->callers_capture_mode);
  return MODEL_OK;
}

static void device_leave(struct device_driver* driver) {
  CUDA->cuThreadExchangeStreamCaptureMode(&CUDA->callers_capture_mode);
  CUDA->cuCtxPopCurrent_v2(&(void*){NULL});
}

static model_status device_allocate(struct device_driver* driver, void** memory, size_t bytes) {
  return DRIVER(cuMemAlloc_v2, memory, bytes > 0 ? bytes : 1);
}

static void device_release(struct device_driver* driver, void* memory) {
  CUDA->cuStreamSynchronize(driver->queue);
  CUDA->cuMemFree_v2(memory);
}

static model_status device_write(struct device_driver* driver, void* to, const void* from, size_t bytes) {
  DEVICE_TRY(DRIVER(cuMemcpyHtoDAsync_v2, to, from, bytes, driver->queue));
  return DRIVER(cuStreamSynchronize, driver->queue);
}

static model_status device_read(struct device_driver* driver, void* to, const void* from, size_t bytes) {
  DEVICE_TRY(DRIVER(cuMemcpyDtoHAsync_v2, to, from, bytes, driver->queue));
  return DRIVER(cuStreamSynchronize, driver->queue);
}

static model_status device_copy(struct device_driver* driver, void* to, const void* from, size_t bytes) {
  return DRIVER(cuMemcpyDtoDAsync_v2, to, from, bytes, driver->queue);
}

static int device_holds(struct device_driver* driver, const void* memory) {
  int ordinal = -1;
  return CUDA->cuPointerGetAttribute(&ordinal, POINTER_ORDINAL_ATTRIBUTE, memory) == 0 &&
         ordinal == CUDA->ordinal;
}

static model_status device_order(struct device_driver* driver, void* first, void* second) {
  if (CUDA->event == NULL) DEVICE_TRY(DRIVER(cuEventCreate, &CUDA->event, UNTIMED_EVENT));
  DEVICE_TRY(DRIVER(cuEventRecord, CUDA->event, first));
  return DRIVER(cuStreamWaitEvent, second, CUDA->event, 0);
}

static model_status device_is_captured(struct device_driver* driver, void* queue, int* answer) {
  return DRIVER(cuStreamIsCapturing, queue, answer);
}

static model_status device_borrow(struct device_driver* driver, void** memory, size_t bytes) {
  return DRIVER(cuMemAllocAsync, memory, bytes > 0 ? bytes : 1, driver->queue);
}

static model_status device_give_back(struct device_driver* driver, void* memory) {
  return DRIVER(cuMemFreeAsync, memory, driver->queue);
}

/* The registers that a function really uses may allow fewer threads than the schedule's estimate did. */
static model_status device_fit(struct device_driver* driver, const struct device_launch* launch) {
  int threads = 0;
  DEVICE_TRY(DRIVER(cuFuncGetAttribute, &threads, MAX_THREADS_ATTRIBUTE, launch->handle));
  if (launch->threads > threads) {
    return device_fail(MODEL_WRONG_DEVICE, "a kernel needs %d threads in a block, and the GPU allows it %d",
                       launch->threads, threads);
  }
  if (launch->items > INT32_MAX) return device_fail(MODEL_WRONG_DEVICE, "a kernel's grid is too large");
  const int bytes = launch->shared_bytes;
  if (bytes == 0 || CUDA->cuFuncSetAttribute(launch->handle, DYNAMIC_SHARED_ATTRIBUTE, bytes) == 0)
    return MODEL_OK;
  return device_fail(MODEL_WRONG_DEVICE, "a kernel needs %d bytes of shared memory, and this GPU has fewer",
                     bytes);
}

/* A cubin fits one generation of GPUs. For a later one, the driver compiles the PTX. */
static model_status device_load(struct device_driver* driver, struct device_code* code) {
  int result = CUDA->cuModuleLoadData(&code->module, code->binary);
  if (result == NO_BINARY_ERROR && code->portable != NULL)
    result = CUDA->cuModuleLoadData(&code->module, code->portable);
  DEVICE_TRY(device_check(driver, result, "cuModuleLoadData"));
  for (struct device_launch* launch = code->launches; launch < code->launches + code->launch_count;
       ++launch) {
    DEVICE_TRY(DRIVER(cuModuleGetFunction, &launch->handle, code->module, launch->symbol));
    DEVICE_TRY(device_fit(driver, launch));
  }
  return MODEL_OK;
}

static void device_unload(struct device_driver* driver, struct device_code* code) {
  CUDA->cuModuleUnload(code->module);
}

static model_status device_start(struct device_driver* driver, const struct device_launch* launch,
                                 void* const* parameters, int count) {
  void* arguments[count];
  for (int at = 0; at < count; ++at) arguments[at] = (void*)&parameters[at];
  return DRIVER(cuLaunchKernel, launch->handle, (unsigned)launch->items, 1, 1, (unsigned)launch->threads, 1,
                1, (unsigned)launch->shared_bytes, driver->queue, arguments, NULL);
}

static void device_forget(struct device_driver* driver, void* recorded) {
  struct device_graph* graph = recorded;
  if (graph->ready != NULL) CUDA->cuGraphExecDestroy(graph->ready);
  if (graph->captured != NULL) CUDA->cuGraphDestroy(graph->captured);
  free(graph);
}

static model_status device_capture(struct device_driver* driver, model_status (*work)(void*), void* context,
                                   struct device_graph* graph) {
  DEVICE_TRY(DRIVER(cuStreamBeginCapture_v2, driver->queue, THREAD_LOCAL_CAPTURE));
  const model_status status = work(context);
  const int ended = CUDA->cuStreamEndCapture(driver->queue, &graph->captured); /* It must end either way. */
  DEVICE_TRY(status);
  DEVICE_TRY(device_check(driver, ended, "cuStreamEndCapture"));
  return DRIVER(cuGraphInstantiateWithFlags, &graph->ready, graph->captured, 0);
}

static model_status device_record(struct device_driver* driver, model_status (*work)(void*), void* context,
                                  void** recorded) {
  struct device_graph* graph = calloc(1, sizeof *graph);
  if (graph == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  const model_status status = device_capture(driver, work, context, graph);
  if (status == MODEL_OK) {
    *recorded = graph;
  } else {
    device_forget(driver, graph);
  }
  return status;
}

/* It is the one node on which the next would depend. */
static model_status device_last_recorded(struct device_driver* driver, void** node) {
  void* const* ends = NULL;
  size_t count = 0;
  DEVICE_TRY(DRIVER(cuStreamGetCaptureInfo_v2, driver->queue, &(int){0}, NULL, NULL, &ends, &count));
  if (count != 1) return device_fail(MODEL_DEVICE_FAILED, "the driver has not recorded a launch as one node");
  *node = ends[0];
  return MODEL_OK;
}

static model_status device_revise(struct device_driver* driver, void* graph, void* node,
                                  const struct device_launch* launch, void* const* parameters, int count) {
  void* arguments[count];
  for (int at = 0; at < count; ++at) arguments[at] = (void*)&parameters[at];
  const struct device_kernel_node revised = {.function = launch->handle,
                                             .grid = {(unsigned)launch->items, 1, 1},
                                             .block = {(unsigned)launch->threads, 1, 1},
                                             .shared_bytes = (unsigned)launch->shared_bytes,
                                             .arguments = arguments};
  return DRIVER(cuGraphExecKernelNodeSetParams_v2, ((struct device_graph*)graph)->ready, node, &revised);
}

static model_status device_replay(struct device_driver* driver, void* graph) {
  return DRIVER(cuGraphLaunch, ((struct device_graph*)graph)->ready, driver->queue);
}

static void device_close(struct device_driver* driver) {
  if (CUDA->context != NULL && !CUDA->is_in_a_forked_child) {
    if (driver->queue != NULL && device_enter(driver) == MODEL_OK) {
      if (CUDA->event != NULL) CUDA->cuEventDestroy_v2(CUDA->event);
      CUDA->cuStreamDestroy_v2(driver->queue);
      device_leave(driver);
    }
    CUDA->cuDevicePrimaryCtxRelease_v2(CUDA->handle);
  }
  free(driver);
}

C_API model_status device_open_cuda(model_options options, struct device_driver** opened) {
  struct device_driver* driver = *opened = calloc(1, sizeof(struct device_cuda));
  if (driver == NULL) return device_fail(MODEL_OUT_OF_MEMORY, "out of memory");
  *driver = (struct device_driver){.close = device_close,
                                   .after_fork = device_after_fork,
                                   .allocate = device_allocate,
                                   .release = device_release,
                                   .write = device_write,
                                   .read = device_read,
                                   .copy = device_copy,
                                   .load = device_load,
                                   .launch = device_start,
                                   .enter = device_enter,
                                   .leave = device_leave,
                                   .unload = device_unload,
                                   .record = device_record,
                                   .last_recorded = device_last_recorded,
                                   .revise = device_revise,
                                   .replay = device_replay,
                                   .forget = device_forget,
                                   .holds = device_holds,
                                   .order = device_order,
                                   .is_captured = device_is_captured,
                                   .borrow = device_borrow,
                                   .give_back = device_give_back};
  CUDA->ordinal = options.gpu;
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == NULL)
    return device_fail(MODEL_WRONG_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
  void* function = NULL;
#define FIND(name, parameters)                                                   \
  if ((function = dlsym(library, #name)) == NULL)                                \
    return device_fail(MODEL_WRONG_DEVICE, "the NVIDIA driver lacks %s", #name); \
  memcpy(&CUDA->name, &function, sizeof function);
  DRIVER_FUNCTIONS(FIND)
  DEVICE_TRY(DRIVER(cuInit, 0));
  DEVICE_TRY(DRIVER(cuDeviceGet, &CUDA->handle, options.gpu));
  DEVICE_TRY(DRIVER(cuDevicePrimaryCtxRetain, &CUDA->context, CUDA->handle));
  DEVICE_TRY(device_enter(driver));
  /* A stream that ignores the default one lets another instance copy while this one records. */
  const model_status status = DRIVER(cuStreamCreate, &driver->queue, NON_BLOCKING_STREAM);
  device_leave(driver);
  return status;
}
