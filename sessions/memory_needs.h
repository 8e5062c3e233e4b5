#pragma once

#include "sessions/model_plan.h"

/// Whether work fits the memory that it needs. Each function throws `InputError` with both figures if not.
namespace runnel {

/// For the trials of a task, on a machine with `host_bytes`. `machine` names that, as in "a worker".
void check_trials_fit(const Task& task, const Target& target, int64_t host_bytes, const std::string& machine);
/// For a whole model on a GPU, before any schedule is known: its weights and the values between its kernels.
void check_model_fits(const Partition& partition, const Target& target);
/// For a run on this machine.
void check_plan_fits(const ModelPlan& plan, const Target& target);

}  // namespace runnel
