#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "engine/measure/compiler_process.h"

namespace {

/// Builders fill every core, and the window should still answer. A refusal is harmless.
void give_way() {
  constexpr int kNiceness = 6;
  setpriority(PRIO_PROCESS, 0, kNiceness);
  // Linux may share the cores among sessions first, and a builder leads its own.
  if (getsid(0) == getpid()) std::ofstream("/proc/self/autogroup") << kNiceness;
}

}  // namespace

int main() {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs("runnel-builder compiles kernels for Runnel, which starts it.\n", stderr);
    return 2;
  }
  give_way();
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
