#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "engine/support/janitor.h"

int main() {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs("runnel-janitor cleans up after Runnel, which starts it.\n", stderr);
    return 2;
  }
  // A signal that is sent to all of Runnel's processes leaves this one its work.
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  runnel::clean_up_after(STDIN_FILENO);
  return 0;
}
