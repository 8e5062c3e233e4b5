#pragma once

#include "engine/measure/runner.h"
#include "sessions/log/records.h"

namespace runnel {

/// How one of a session's tasks is checked and timed. Its time limit follows from its size.
RunnerTask runner_task_for(const SessionHeader& header, const Task& task);

}  // namespace runnel
