#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "engine/measure/builder.h"

int main() {
  return runnel::serve_runnel("runnel-builder compiles kernels for Runnel, which starts it.\n", [] {
    // Builders fill every core, and the window should still answer. A refusal is harmless.
    constexpr int kNiceness = 6;
    setpriority(PRIO_PROCESS, 0, kNiceness);
    // Linux may share the cores among sessions first, and a builder leads its own.
    if (getsid(0) == getpid()) std::ofstream("/proc/self/autogroup") << kNiceness;
    runnel::serve_compilations({STDIN_FILENO, STDOUT_FILENO});
  });
}
