#pragma once

#include "engine/cost/pretraining.h"
#include "sessions/session.h"

/// The timings that a cost model is trained or scored on: a folder with a session for each generated task.
namespace runnel {

struct CollectionSettings {
  size_t tasks = 150;
  int trials = 140;  ///< Of each task: half of them random, and half from the search.
  uint64_t seed = 0;
  size_t passes = 3;  ///< How often each schedule is timed again.
};

/// Takes up where an earlier call ended. `on_task` gets each session once it is complete.
Ending collect_timings(const std::filesystem::path& folder, const Target& target,
                       const CollectionSettings& settings, Control& control,
                       const std::function<void(const SessionState&)>& on_task);

/// The timings of the sessions that are these folders or lie directly in them; a task with fewer than two is
/// left out. Throws `InputError` if there are none, or if they mix CPUs and GPUs.
std::vector<TaskTimings> read_timings(const std::vector<std::string>& folders);

}  // namespace runnel
