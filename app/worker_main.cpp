#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string_view>

#include "engine/measure/protocol.h"
#include "engine/measure/supervisor.h"

int main(int argc, char** argv) {
  const std::string_view flag = argc > 1 ? argv[1] : "";
  if (flag == "--version") {
    std::printf("runnel-worker %s, protocol %d\n", RUNNEL_VERSION, runnel::protocol::kVersion);
    return 0;
  }
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    std::fputs(
        "runnel-worker checks and times kernels for Runnel, which starts it, as in\n"
        "    runnel tune MODEL --session DIR --worker 'ssh HOST runnel-worker'\n"
        "It takes no argument but --version, and its launcher must not give it a terminal.\n",
        flag == "--help" ? stdout : stderr);
    return flag == "--help" ? 0 : 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  // A crashing candidate is an ordinary result, and not worth a core file.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    runnel::supervise(STDIN_FILENO, STDOUT_FILENO);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "runnel-worker: %s\n", error.what());
    return 1;
  }
}
