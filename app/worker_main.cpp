#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "engine/measure/worker.h"

int main() {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs(
        "runnel-worker checks and times kernels for Runnel, which starts it. Run `runnel tune` instead.\n",
        stderr);
    return 2;
  }
  // A hung kernel never notices that its channel has closed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A crashing candidate is an ordinary result, and not worth a core file.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  runnel::serve_requests(runnel::Channel(STDIN_FILENO, STDOUT_FILENO));
  return 0;
}
