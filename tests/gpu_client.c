/* A client of an exported library "net" of y = 2 * x, whose tensors stay on the GPU. It prints the number of
 * the first expectation that fails. Its argument is the handle of a stream, or "new" for one that it makes.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

#define EXPECT(holds) \
  if (!(holds)) return fprintf(stderr, "line %d: %s\n", __LINE__, net_last_error()) != 0
#define DRIVER(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)

enum { WIDTH = 4096, NON_BLOCKING = 1, GLOBAL_CAPTURE = 0 };

int main(int count, char** arguments) {
  net_instance* instance = NULL;
  EXPECT(count == 2 && net_create("net/net.weights", NULL, &instance) == NET_OK);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *context = NULL, *stream = NULL, *x = NULL, *y = NULL;
  static float values[WIDTH];
  EXPECT(DRIVER(cuDevicePrimaryCtxRetain, &context, 0) == 0 && DRIVER(cuCtxPushCurrent_v2, context) == 0);
  EXPECT(DRIVER(cuMemAlloc_v2, &x, sizeof values) == 0 && DRIVER(cuMemAlloc_v2, &y, sizeof values) == 0);
  if (sscanf(arguments[1], "%p", &stream) != 1) EXPECT(DRIVER(cuStreamCreate, &stream, NON_BLOCKING) == 0);

  for (int i = 0; i < WIDTH; ++i) values[i] = (float)i;
  fputs("\n", stderr);
  EXPECT(DRIVER(cuMemcpyHtoDAsync_v2, x, values, sizeof values, stream) == 0);
  EXPECT(net_run_on_gpu(instance, NULL, (const void*[]){x}, (void*[]){y}, stream) == NET_OK);
  EXPECT(DRIVER(cuMemcpyDtoHAsync_v2, values, y, sizeof values, stream) == 0);
  EXPECT(DRIVER(cuStreamSynchronize, stream) == 0);
  fputs("\n", stderr);
  for (int i = 0; i < WIDTH; ++i) EXPECT(values[i] == 2 * (float)i);

  /* A graph of two runs computes nothing until it is launched, and then multiplies x by 4 each time. */
  void *graph = NULL, *ready = NULL;
  EXPECT(DRIVER(cuStreamBeginCapture_v2, stream, GLOBAL_CAPTURE) == 0);
  EXPECT(net_run_on_gpu(instance, NULL, (const void*[]){x}, (void*[]){y}, stream) == NET_OK);
  /* A run beside the capture is no part of it, and does not ruin it. */
  EXPECT(net_run(instance, (const void*[]){values}, (void*[]){values}) == NET_OK && values[1] == 4);
  EXPECT(net_run_on_gpu(instance, NULL, (const void*[]){y}, (void*[]){x}, stream) == NET_OK);
  EXPECT(DRIVER(cuStreamEndCapture, stream, &graph) == 0);
  EXPECT(DRIVER(cuGraphInstantiateWithFlags, &ready, graph, 0ULL) == 0);
  for (int turn = 0; turn < 2; ++turn) EXPECT(DRIVER(cuGraphLaunch, ready, stream) == 0);
  EXPECT(net_run_on_gpu(instance, NULL, (const void*[]){x}, (void*[]){y}, stream) == NET_OK);
  EXPECT(DRIVER(cuMemcpyDtoHAsync_v2, values, y, sizeof values, stream) == 0);
  EXPECT(DRIVER(cuStreamSynchronize, stream) == 0);
  for (int i = 0; i < WIDTH; ++i) EXPECT(values[i] == 32 * (float)i);
  EXPECT(DRIVER(cuGraphExecDestroy, ready) == 0 && DRIVER(cuGraphDestroy, graph) == 0);

  EXPECT(net_run_on_gpu(instance, NULL, (const void*[]){values}, (void*[]){y}, stream) == NET_BAD_ARGUMENT);
  EXPECT(strstr(net_last_error(), "input 'x' is not in the memory of") != NULL);
  net_destroy(instance);
  return 0;
}
