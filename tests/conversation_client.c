/* A client of a library whose cache `past` grows by the rows of 2 * x, and whose `y` sums all rows of 4. It
 * prints the number of the first expectation that fails. */
#include <stdio.h>
#include <string.h>

#include "model.h"

#define EXPECT(holds) \
  if (!(holds)) return printf("line %d: %s\n", __LINE__, model_last_error())

/* Adds a row of `value`, and gives the sum. */
static float step(model_conversation* chat, int64_t before, float value) {
  float x[4] = {value}, y[4];
  void* outputs[2] = {NULL, NULL};
  outputs[1 - model_cache_output(1)] = y;
  return model_conversation_run(chat, &before, (const void*[]){x, NULL}, outputs) == MODEL_OK ? y[0] : -1;
}

int main(void) {
  model_instance* instance = NULL;
  model_conversation *first = NULL, *second = NULL;
  EXPECT(model_create("sums/model.weights", NULL, &instance) == MODEL_OK && model_cache_output(1) >= 0);
  EXPECT(model_conversation_create(NULL, &first) == MODEL_BAD_ARGUMENT && step(NULL, 0, 1) == -1);
  EXPECT(model_conversation_create(instance, &first) == MODEL_OK);
  EXPECT(model_conversation_create(instance, &second) == MODEL_OK);
  EXPECT(step(first, 0, 1) == 2 && step(second, 0, 10) == 20 && step(first, 1, 2) == 6);
  EXPECT(step(second, 2, 1) == -1 && strstr(model_last_error(), "holds only 1") != NULL);

  /* The instance itself keeps nothing, and touches no conversation. */
  float x[4] = {100}, past[4] = {1000}, y[4];
  void* outputs[2] = {NULL, NULL};
  outputs[1 - model_cache_output(1)] = y;
  const int64_t before = 1;
  EXPECT(model_run_sized(instance, &before, (const void*[]){x, past}, outputs) == MODEL_OK && y[0] == 1200);
  EXPECT(model_run_sized(instance, &before, (const void*[]){x, NULL}, outputs) == MODEL_BAD_ARGUMENT);
  EXPECT(strstr(model_last_error(), "only a conversation keeps") != NULL);

  model_destroy(instance);
  EXPECT(step(second, 1, 20) == 60 && step(first, 2, 3) == 12 && step(first, 1, 5) == 12);
  model_conversation_destroy(first);
  EXPECT(step(second, 2, 30) == 120);
  model_conversation_destroy(second);
  model_conversation_destroy(NULL);
  return puts("all hold") < 0;
}
