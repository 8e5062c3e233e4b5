#pragma once

#include <csignal>

#include "sessions/tuning/control.h"

namespace runnel::cli {

/// A control that the first SIGINT or SIGTERM stops; a second has its usual effect.
inline Control& stop_on_signals() {
  static Control control;
  struct sigaction action{};
  action.sa_handler = [](int) { control.stop(); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return control;
}

}  // namespace runnel::cli
