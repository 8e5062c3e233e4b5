#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>

#include "engine/measure/compiler_process.h"

int main() {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs("runnel-builder compiles kernels for Runnel, which starts it.\n", stderr);
    return 2;
  }
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    runnel::serve_compilations(runnel::Channel(STDIN_FILENO, STDOUT_FILENO));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "runnel-builder: %s\n", error.what());
    return 1;
  }
}
