/* Runs the model once:   example net.weights [INPUT_FILE...]
 *
 * An input file ends in the tensor's bytes, as a .npy file of the right type does. An input without a file
 * is zeros. The bytes of each output go to output_0.bin and so on, in the current folder. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static void stop(const char* what, const char* detail) {
  fprintf(stderr, "%s: %s\n", what, detail);
  exit(1);
}

static void check(net_status status) {
  if (status != NET_OK) stop(net_status_text(status), net_last_error());
}

static void* allocate(const char* role, const net_tensor* tensor) {
  printf("%s %s, of shape", role, tensor->name);
  for (int d = 0; d < tensor->rank; ++d) printf(" %lld", (long long)tensor->shape[d]);
  printf("\n");
  void* data = calloc(tensor->bytes + 1, 1);
  if (data == NULL) stop("out of memory", tensor->name);
  return data;
}

static void read_end(const char* path, void* data, size_t bytes) {
  FILE* file = fopen(path, "rb");
  if (file == NULL || fseek(file, -(long)bytes, SEEK_END) != 0 || fread(data, 1, bytes, file) != bytes) {
    stop("cannot read a whole input", path);
  }
  fclose(file);
}

static void write_output(int index, const void* data) {
  char path[32];
  snprintf(path, sizeof path, "output_%d.bin", index);
  const size_t bytes = net_output(index)->bytes;
  FILE* file = fopen(path, "wb");
  if (file == NULL || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0) stop("cannot write", path);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 2 + net_input_count()) stop("usage", "example net.weights [INPUT_FILE...]");
  void* inputs[net_input_count() + 1];
  void* outputs[net_output_count()];
  for (int i = 0; i < net_input_count(); ++i) {
    inputs[i] = allocate("input", net_input(i));
    if (2 + i < argc) read_end(argv[2 + i], inputs[i], net_input(i)->bytes);
  }
  for (int o = 0; o < net_output_count(); ++o) outputs[o] = allocate("output", net_output(o));

  net_instance* instance = NULL;
  check(net_create(argv[1], NULL, &instance));
  check(net_run(instance, (const void* const*)inputs, outputs));
  net_destroy(instance);

  for (int o = 0; o < net_output_count(); ++o) {
    write_output(o, outputs[o]);
    free(outputs[o]);
  }
  for (int i = 0; i < net_input_count(); ++i) free(inputs[i]);
  return 0;
}
