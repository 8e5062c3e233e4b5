#pragma once

#include "engine/measure/worker_link.h"
#include "sessions/settings.h"

namespace runnel {

/// One for each of the settings' commands. None is started.
WorkerLinks links_for(const TuneSettings& settings);

/// Starts all at once, and gives their machines. Throws `InputError` with the launcher's own message if one
/// does not come up, or `Interrupted`.
std::vector<Machine> greet(const WorkerLinks& links, const ShouldStop& should_stop);

}  // namespace runnel
