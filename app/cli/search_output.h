#pragma once

#include "app/cli/output.h"
#include "sessions/analysis/subject.h"

namespace runnel::cli {

/// What the search has learnt of a task: the importance of the knobs in the sketch of its `best`, and the
/// best of each sketch. Adds both to `entry`, and prints them unless `is_quiet`.
void report_search(const SessionState& state, size_t task, const Subject& best, Json& entry, bool is_quiet);

}  // namespace runnel::cli
