#pragma once

#include "engine/support/channel.h"

namespace runnel {

/// Answers requests until the channel closes.
void serve_requests(const Channel& channel);

/// The main loop of `runnel-worker`, until its input closes. It passes each request to a child, and replaces
/// the child if that crashes or overruns its time. So a bad kernel costs neither the connection nor a
/// cluster's allocation, and a hung one ends with its Runnel. Call it before any thread is started.
/// Throws `SystemError` if the child is ended from outside, which is no kernel's fault.
void supervise(int input, int output);

}  // namespace runnel
