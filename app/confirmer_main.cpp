#include <unistd.h>

#include "engine/support/process.h"
#include "sessions/tuning/confirmation.h"

int main() {
  return runnel::serve_runnel("runnel-confirmer times and judges whole models for Runnel, which starts it.\n",
                              [] { runnel::serve_confirmation({STDIN_FILENO, STDIN_FILENO}); });
}
