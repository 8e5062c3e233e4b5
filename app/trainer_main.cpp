#include <unistd.h>

#include "engine/cost/trainer_process.h"
#include "engine/support/process.h"

int main() {
  return runnel::serve_runnel("runnel-trainer refits the cost model for Runnel, which starts it.\n", [] {
    // OpenBLAS would start a thread for each core as it loads, each with a buffer of its own.
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    // What a library prints must not get between the frames.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    runnel::serve_training({STDIN_FILENO, STDIN_FILENO});
  });
}
