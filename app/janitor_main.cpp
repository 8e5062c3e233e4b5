#include <csignal>
#include <iostream>

#include "engine/support/process.h"

int main() {
  return runnel::serve_runnel("runnel-janitor cleans up after Runnel, which starts it.\n", [] {
    // A signal that is sent to all of Runnel's processes leaves this one its work.
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
    runnel::clean_up_after(std::cin);
  });
}
