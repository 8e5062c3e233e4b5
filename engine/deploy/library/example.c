/* Runs the model once:   example model.weights [INPUT_FILE...]
 *
 * An input file is a .npy of the input's type and shape, or else holds just the input's bytes. An input
 * without a file is zeros. Sizes that vary are read from the .npy files, and are otherwise the largest.
 * The bytes of each output go to output_0.bin and so on, in the current folder. */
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

/* Makes a description fit the shape that it points to. */
static void count_elements(model_tensor* tensor) {
  const size_t width = tensor->elements > 0 ? tensor->bytes / tensor->elements : 0;
  tensor->elements = 1;
  for (int d = 0; d < tensor->rank; ++d) tensor->elements *= (size_t)tensor->shape[d];
  tensor->bytes = width * tensor->elements;
}

static void* allocate(const char* role, model_tensor* tensor) {
  count_elements(tensor);
  printf("%s %s, of shape", role, tensor->name);
  for (int d = 0; d < tensor->rank; ++d) printf(" %lld", (long long)tensor->shape[d]);
  printf("\n");
  void* data = calloc(tensor->bytes + 1, 1);
  if (data == NULL) stop("out of memory", tensor->name);
  return data;
}

enum { MOST_DIMENSIONS = 64 };

/* A tensor at the sizes of this run, and how its file's bytes differ from it. */
struct argument {
  model_tensor tensor;
  int64_t shape[MOST_DIMENSIONS];
  FILE* file;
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

/* Reads up to the data and takes their shape. It stops unless they have the tensor's type and rank. */
static void read_npy_header(const char* path, int version, struct argument* input) {
  const model_tensor* tensor = &input->tensor;
  FILE* file = input->file;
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
    input->shape[d] = strtoll(sizes, &end, 10);
    fits &= end != sizes && (model_size_count() > 0 || input->shape[d] == tensor->shape[d]);
    sizes = end + strspn(end, ", L");
  }
  if (!fits || *sizes != ')') stop(path, "it has another shape than the input");
  input->is_big_endian = type[0] == '>';
  input->is_column_major = *field(path, header, "fortran_order") == 'T';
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

/* `path` may be null. */
static void open_input(const char* path, const model_tensor* largest, struct argument* input) {
  *input = (struct argument){.tensor = *largest};
  for (int d = 0; d < largest->rank; ++d) input->shape[d] = largest->shape[d];
  if (path != NULL) {
    input->file = fopen(path, "rb");
    if (input->file == NULL) stop(path, "cannot read it");
    char start[8];
    if (fread(start, sizeof start, 1, input->file) == 1 && memcmp(start, "\x93NUMPY", 6) == 0) {
      read_npy_header(path, start[6], input);
    } else {
      rewind(input->file);
    }
  }
  input->tensor.shape = input->shape;
}

static void read_input(const char* path, const struct argument* input, char* data) {
  const model_tensor* tensor = &input->tensor;
  FILE* file = input->file;
  int byte = 0;
  for (size_t at = 0; at < tensor->elements && byte != EOF; ++at) {
    const size_t width = tensor->bytes / tensor->elements;
    char* element = data + width * (input->is_column_major ? row_major(tensor, at) : at);
    for (size_t b = 0; b < width; ++b)
      element[input->is_big_endian ? width - 1 - b : b] = (char)(byte = fgetc(file));
  }
  if (byte == EOF || fgetc(file) != EOF) stop(path, "its data do not have the input's size");
  fclose(file);
}

static void write_output(int index, const void* data, size_t bytes) {
  char path[32];
  snprintf(path, sizeof path, "output_%d.bin", index);

  FILE* file = fopen(path, "wb");
  if (file == NULL || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0) stop("cannot write", path);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 2 + model_input_count()) stop("usage", "example model.weights [INPUT_FILE...]");
  struct argument given[model_input_count() + 1];
  const int64_t* shapes[model_input_count() + 1];
  for (int i = 0; i < model_input_count(); ++i) {
    open_input(2 + i < argc ? argv[2 + i] : NULL, model_input(i), &given[i]);
    shapes[i] = given[i].shape;
  }
  int64_t sizes[model_size_count() + 1];
  check(model_find_sizes(shapes, sizes));

  void* inputs[model_input_count() + 1];
  for (int i = 0; i < model_input_count(); ++i) {
    inputs[i] = allocate("input", &given[i].tensor);
    if (given[i].file != NULL) read_input(argv[2 + i], &given[i], inputs[i]);
  }
  struct argument results[model_output_count()];
  void* outputs[model_output_count()];
  for (int o = 0; o < model_output_count(); ++o) {
    check(model_output_shape(o, sizes, results[o].shape));
    results[o].tensor = *model_output(o);
    results[o].tensor.shape = results[o].shape;
    outputs[o] = allocate("output", &results[o].tensor);
  }

  model_instance* instance = NULL;
  check(model_create(argv[1], NULL, &instance));
  check(model_run_sized(instance, sizes, (const void* const*)inputs, outputs));
  model_destroy(instance);

  for (int o = 0; o < model_output_count(); ++o) {
    write_output(o, outputs[o], results[o].tensor.bytes);
    free(outputs[o]);
  }
  for (int i = 0; i < model_input_count(); ++i) free(inputs[i]);
  return 0;
}
