#pragma once

#include "sessions/run_context.h"

namespace runnel {

enum class Ending : uint8_t { BudgetSpent, NothingLeft, Stopped };

/// Times each task's default, deals rounds to the tasks until the run ends, and races each one's finalists.
Ending tune_tasks(RunContext& context);

/// Runs these errands and those that arrive meanwhile, and no rounds of its own.
Ending run_errands(RunContext& context, const std::vector<Errand>& errands);

}  // namespace runnel
