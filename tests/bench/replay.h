#pragma once

#include <string>
#include <vector>

namespace runnel::bench {

/// Takes the best schedules that each session had at fixed times, races them all again, and prints as JSON
/// each session's curve of seconds, trials and summed latency. The sessions must share their tasks and
/// device.
int replay_sessions(const std::vector<std::string>& folders);

}  // namespace runnel::bench
