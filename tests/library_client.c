/* A client of two exported libraries, "first" and "second", that both compute y = w[ids] * x for
 * w = {7, 8, 9}. It prints the number of the first expectation that fails. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "first.h"
#include "second.h"

#define EXPECT(holds) \
  if (!(holds)) return printf("line %d: %s\n", __LINE__, first_last_error())

enum { WIDTH = 40000 };

static void* run_many(void* instance) {
  static _Thread_local float x[WIDTH], y[WIDTH];
  for (int64_t turn = 0; turn < 300; ++turn) {
    const int64_t id = turn % 3;
    x[0] = x[WIDTH - 1] = (float)((uintptr_t)x % 1009 + turn);
    if (first_run(instance, (const void*[]){x, &id}, (void*[]){y}) != FIRST_OK) return instance;
    if (y[0] != x[0] * (float)(7 + id) || y[WIDTH - 1] != y[0]) return instance;
  }
  return NULL;
}

/* Whether a child can use and destroy an instance that its parent made. A hang ends with the alarm. */
static int runs_after_fork(first_instance* instance) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    const int failed = run_many(instance) != NULL;
    first_destroy(instance);
    _exit(failed);
  }
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

int main(void) {
  first_instance* instances[2];
  EXPECT(first_create("absent", NULL, instances) == FIRST_BAD_WEIGHTS && instances[0] == NULL);
  EXPECT(first_create("first/first.h", NULL, instances) == FIRST_BAD_WEIGHTS);
  EXPECT(first_create("cut.weights", NULL, instances) == FIRST_BAD_WEIGHTS);
  EXPECT(first_create(NULL, NULL, instances) == FIRST_BAD_ARGUMENT);
  EXPECT(first_input_count() == 2 && first_input(2) == NULL && first_output(0)->shape[0] == WIDTH);
  EXPECT(first_input(1)->type == FIRST_INT64 && strcmp(first_input(1)->name, "\"*/ ?\?/\n%s") == 0);

  /* Four threads share each instance, and the children are made in the middle of their calls. */
  pthread_t threads[8];
  for (int at = 0; at < 2; ++at) {
    EXPECT(first_create("first/first.weights", &(first_options){at + 1, 0}, &instances[at]) == FIRST_OK);
  }
  for (int at = 0; at < 8; ++at) EXPECT(pthread_create(&threads[at], NULL, run_many, instances[at % 2]) == 0);
  EXPECT(runs_after_fork(instances[1]) && runs_after_fork(instances[0]));
  for (int at = 0; at < 8; ++at) {
    void* failed = NULL;
    EXPECT(pthread_join(threads[at], &failed) == 0 && failed == NULL);
  }
  static float x[WIDTH] = {2}, y[WIDTH];
  int64_t id = 3;
  EXPECT(first_run(instances[0], (const void*[]){x, &id}, (void*[]){y}) == FIRST_OUT_OF_RANGE && y[0] == 0);
  EXPECT(strstr(first_last_error(), "is 3, but must be from -3 to 2") != NULL);
  EXPECT(first_run(instances[0], (const void*[]){x, NULL}, (void*[]){y}) == FIRST_BAD_ARGUMENT);
  EXPECT(first_run_on_gpu(instances[0], NULL, (const void*[]){x, &id}, (void*[]){y}, NULL) ==
         FIRST_WRONG_DEVICE);
  for (int at = 0; at < 2; ++at) first_destroy(instances[at]);

  second_instance* other = NULL;
  id = -1;
  EXPECT(second_create("second/second.weights", NULL, &other) == SECOND_OK);
  EXPECT(second_run(other, (const void*[]){x, &id}, (void*[]){y}) == SECOND_OK && y[0] == 18);
  /* Buffers are used in place, unless they overlap. All placings give one result. */
  static _Alignas(64) float room[3 * WIDTH];
  const int starts[] = {0, 1, 16, WIDTH, WIDTH + 16, 2 * WIDTH};
  for (size_t at = 0; at < sizeof starts / sizeof *starts; ++at) {
    float *in = room + WIDTH, *out = room + starts[at];
    for (int i = 0; i < WIDTH; ++i) in[i] = (float)i;
    EXPECT(second_run(other, (const void*[]){in, &id}, (void*[]){out}) == SECOND_OK);
    for (int i = 0; i < WIDTH; ++i) EXPECT(out[i] == 9 * (float)i);
  }
  second_destroy(other);
  return 0;
}
