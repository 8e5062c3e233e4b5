#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "engine/measure/protocol.h"
#include "engine/measure/worker.h"
#include "engine/support/process.h"

int main(int argc, char** argv) {
  constexpr const char* kUsage =
      "runnel-worker checks and times kernels for Runnel, which starts it, as in\n"
      "    runnel tune MODEL --session DIR --worker 'ssh HOST runnel-worker'\n"
      "It takes no argument but --version, and its launcher must not give it a terminal.\n";
  const std::string_view flag = argc > 1 ? argv[1] : "";
  if (flag == "--version") {
    std::printf("runnel-worker %s, protocol %d\n", RUNNEL_VERSION, runnel::protocol::kVersion);
    return 0;
  }
  if (argc > 1) {
    std::fputs(kUsage, flag == "--help" ? stdout : stderr);
    return flag == "--help" ? 0 : 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  return runnel::serve_runnel(kUsage, [] { runnel::supervise(STDIN_FILENO, STDOUT_FILENO); });
}
