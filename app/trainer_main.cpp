#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "engine/cost/trainer_process.h"

int main() {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs("runnel-trainer refits the cost model for Runnel, which starts it.\n", stderr);
    return 2;
  }
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // OpenBLAS would start a thread for each core as it loads, each with a buffer of its own.
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  // What a library prints must not get between the frames.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    runnel::serve_training(runnel::Channel(STDIN_FILENO, STDIN_FILENO));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
