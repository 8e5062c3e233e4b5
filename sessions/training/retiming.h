#pragma once

#include <filesystem>
#include <span>

#include "engine/target/target.h"
#include "sessions/control.h"

namespace runnel {

/// Times every measured trial of these one-task sessions again, until each log has `passes` retimings. A pass
/// takes a task's schedules in a shuffled order and within a second or so, and the sessions take turns, so
/// that a busy spell of the machine neither favours some schedules nor meets all passes. False if it was
/// stopped.
bool retime_sessions(std::span<const std::filesystem::path> folders, const Target& device, size_t passes,
                     Control& control);

}  // namespace runnel
