/* Runs the model once:   example model.weights [INPUT_FILE...]
 *
 * An input file is a .npy of the input's type and shape, or else holds just the input's bytes. An input
 * without a file is zeros. The bytes of each output go to output_0.bin and so on, in the current folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static void stop(const char* what, const char* detail) {
  fprintf(stderr, "%s: %s\n", what, detail);
  exit(1);
}

static void check(model_status status) {
  if (status != MODEL_OK) stop(model_status_text(status), model_last_error());
}

static void* allocate(const char* role, const model_tensor* tensor) {
  printf("%s %s, of shape", role, tensor->name);
  for (int d = 0; d < tensor->rank; ++d) printf(" %lld", (long long)tensor->shape[d]);
  printf("\n");
  void* data = calloc(tensor->bytes + 1, 1);
  if (data == NULL) stop("out of memory", tensor->name);
  return data;
}

/* How a file's bytes differ from a tensor's. */
struct layout {
  int is_big_endian;
  int is_column_major;
};

/* What follows a key and its colon in the header of a .npy file, which is a Python dictionary. */
static const char* field(const char* path, const char* header, const char* key) {
  const char* found = strstr(header, key);
  if (found == NULL) stop(path, "its header is unreadable");
  found += strlen(key);
  return found + strspn(found, "'\": (");
}

/* Reads up to the data, and stops unless those have the tensor's type and shape. */
static struct layout read_npy_header(const char* path, FILE* file, int version, const model_tensor* tensor) {
  static const char* const codes[] = {
      [MODEL_FLOAT32] = "f4", [MODEL_UINT8] = "u1",  [MODEL_INT8] = "i1",    [MODEL_UINT16] = "u2",
      [MODEL_INT16] = "i2",   [MODEL_INT32] = "i4",  [MODEL_INT64] = "i8",   [MODEL_BOOL] = "b1",
      [MODEL_UINT32] = "u4",  [MODEL_UINT64] = "u8", [MODEL_FLOAT16] = "f2", [MODEL_BFLOAT16] = "V2"};
  char header[4096] = "";
  size_t length = 0;
  for (int at = 0; at < (version == 1 ? 2 : 4); ++at) length |= (size_t)(fgetc(file) & 255) << 8 * at;
  if (length >= sizeof header || fread(header, 1, length, file) != length)
    stop(path, "its header is unreadable");

  const char* type = field(path, header, "descr");
  if (type[0] == '\0' || strncmp(type + 1, codes[tensor->type], 2) != 0) {
    fprintf(stderr, "%s has the type %.3s, but %s needs <%s\n", path, type, tensor->name,
            codes[tensor->type]);
    exit(1);
  }
  const char* sizes = field(path, header, "shape");
  int fits = 1;
  for (int d = 0; d < tensor->rank; ++d) {
    char* end = NULL;
    fits &= strtoll(sizes, &end, 10) == tensor->shape[d] && end != sizes;
    sizes = end + strspn(end, ", L");
  }
  if (!fits || *sizes != ')') stop(path, "it has another shape than the input");
  return (struct layout){type[0] == '>', *field(path, header, "fortran_order") == 'T'};
}

/* Where the element at a column-major position lies in row-major order. */
static size_t row_major(const model_tensor* tensor, size_t position) {
  size_t offset = 0;
  for (int d = 0; d < tensor->rank; ++d) {
    offset = offset * (size_t)tensor->shape[d] + position % (size_t)tensor->shape[d];
    position /= (size_t)tensor->shape[d];
  }
  return offset;
}

static void read_input(const char* path, const model_tensor* tensor, char* data) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) stop(path, "cannot read it");
  struct layout layout = {0, 0};
  char start[8];
  if (fread(start, sizeof start, 1, file) == 1 && memcmp(start, "\x93NUMPY", 6) == 0) {
    layout = read_npy_header(path, file, start[6], tensor);
  } else {
    rewind(file);
  }
  int byte = 0;
  for (size_t at = 0; at < tensor->elements && byte != EOF; ++at) {
    const size_t width = tensor->bytes / tensor->elements;
    char* element = data + width * (layout.is_column_major ? row_major(tensor, at) : at);
    for (size_t b = 0; b < width; ++b)
      element[layout.is_big_endian ? width - 1 - b : b] = (char)(byte = fgetc(file));
  }
  if (byte == EOF || fgetc(file) != EOF) stop(path, "its data do not have the input's size");
  fclose(file);
}

static void write_output(int index, const void* data) {
  char path[32];
  snprintf(path, sizeof path, "output_%d.bin", index);
  const size_t bytes = model_output(index)->bytes;
  FILE* file = fopen(path, "wb");
  if (file == NULL || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0) stop("cannot write", path);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 2 + model_input_count()) stop("usage", "example model.weights [INPUT_FILE...]");
  void* inputs[model_input_count() + 1];
  void* outputs[model_output_count()];
  for (int i = 0; i < model_input_count(); ++i) {
    inputs[i] = allocate("input", model_input(i));
    if (2 + i < argc) read_input(argv[2 + i], model_input(i), inputs[i]);
  }
  for (int o = 0; o < model_output_count(); ++o) outputs[o] = allocate("output", model_output(o));

  model_instance* instance = NULL;
  check(model_create(argv[1], NULL, &instance));
  check(model_run(instance, (const void* const*)inputs, outputs));
  model_destroy(instance);

  for (int o = 0; o < model_output_count(); ++o) {
    write_output(o, outputs[o]);
    free(outputs[o]);
  }
  for (int i = 0; i < model_input_count(); ++i) free(inputs[i]);
  return 0;
}
