/* A client of a library that computes y = x w + z + length, for 0 to 40 rows of 48. It prints the number of
 * the first expectation that fails. */
#include <stdio.h>
#include <string.h>

#include "model.h"

#define EXPECT(holds) \
  if (!(holds)) return printf("line %d: %s\n", __LINE__, model_last_error())

enum { MOST = 40, WIDTH = 48 };

int main(void) {
  const model_size* size = model_size_at(0);
  EXPECT(model_size_count() == 1 && model_size_at(1) == NULL && model_cache_output(0) == -1);
  EXPECT(strcmp(size->name, "length") == 0 && size->low == 0 && size->high == MOST);
  EXPECT(model_output(0)->shape[0] == MOST && model_output(0)->bytes == sizeof(float) * MOST * WIDTH);

  int64_t length = 0, shape[2] = {7, WIDTH}, narrow[2] = {7, WIDTH - 1};
  EXPECT(model_find_sizes((const int64_t*[]){shape, narrow}, &length) == MODEL_BAD_ARGUMENT);
  EXPECT(strcmp(model_last_error(), "dimension 1 of input 'z' is 47, but must be 48") == 0);
  EXPECT(model_find_sizes((const int64_t*[]){shape, shape}, &length) == MODEL_OK && length == 7);
  EXPECT(model_output_shape(0, (int64_t[]){3}, shape) == MODEL_OK && shape[0] == 3 && shape[1] == WIDTH);
  EXPECT(model_input_shape(2, &length, shape) == MODEL_BAD_ARGUMENT);
  EXPECT(model_input_shape(0, (int64_t[]){-1}, shape) == MODEL_BAD_ARGUMENT);

  model_instance* instance = NULL;
  static _Alignas(64) float zeros[MOST * WIDTH], y[MOST * WIDTH];
  const void* inputs[] = {zeros, zeros};
  void* outputs[] = {y};
  EXPECT(model_create("library/model.weights", NULL, &instance) == MODEL_OK);
  EXPECT(model_run(instance, inputs, outputs) == MODEL_OK && y[MOST * WIDTH - 1] == MOST);
  /* A run writes its own rows, and no others. */
  for (length = MOST - 1; length >= 0; --length) {
    EXPECT(model_run_sized(instance, &length, inputs, outputs) == MODEL_OK);
    for (int at = 0; at < MOST * WIDTH; ++at)
      EXPECT(y[at] == (float)(at / WIDTH < length ? length : at / WIDTH + 1));
  }
  EXPECT(model_run_sized(instance, (int64_t[]){0}, (const void*[]){NULL, NULL}, (void*[]){NULL}) == MODEL_OK);
  EXPECT(model_run_sized(instance, (int64_t[]){1}, (const void*[]){NULL, NULL}, outputs) ==
         MODEL_BAD_ARGUMENT);
  EXPECT(model_run_sized(instance, (int64_t[]){MOST + 1}, inputs, outputs) == MODEL_BAD_ARGUMENT);
  EXPECT(model_run_sized(instance, NULL, inputs, outputs) == MODEL_BAD_ARGUMENT);
  model_destroy(instance);
  return puts("all hold") < 0;
}
