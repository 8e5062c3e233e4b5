#pragma once

#include <filesystem>
#include <span>

#include "engine/cost/pretraining.h"
#include "engine/graph/partition.h"
#include "engine/target/target.h"
#include "sessions/tuning/control.h"
#include "sessions/tuning/session.h"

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

/// A layer of the kinds that networks are made of, with sizes, layout and epilogue drawn from the seed. The
/// kinds take turns by `number`.
Task generate_task(size_t number, uint64_t seed, const Target& target);

/// Times every measured trial of these one-task sessions again, until each log has `passes` retimings. A pass
/// takes a task's schedules in a shuffled order and within a second or so, and the sessions take turns, so
/// that a busy spell of the machine neither favours some schedules nor meets all passes. False if it was
/// stopped.
bool retime_sessions(std::span<const std::filesystem::path> folders, const Target& device, size_t passes,
                     Control& control);

}  // namespace runnel
