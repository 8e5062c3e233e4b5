#pragma once

#include "engine/graph/partition.h"
#include "engine/loops/nest.h"
#include "engine/runtime/plan_tables.h"

namespace runnel {

/// How far a session has got with a task that it has measured.
enum class Tuning : uint8_t { DefaultOnly, NoGain, Improved };

/// The schedule that a task runs with.
struct AppliedSchedule {
  LoopNest nest;
  std::string why_default;    ///< Empty if the schedule is a session's measured best.
  std::string why_adapted{};  ///< Set if that was found under other rules or for other kernels.
  Tuning tuning = Tuning::DefaultOnly;
  /// If its range is split: the nests for the other parts. They read the constants as `nest` packs them.
  std::vector<LoopNest> other_parts{};
};

/// The nests of all parts of all tasks, in order.
std::vector<LoopNest> nests_of(const std::vector<AppliedSchedule>& schedules);

/// Where everything of a model lies in a device's memory, and what is started with what. `runnel run` hands
/// the tables to the runtime as they are, and an export writes them out as C.
///
/// There is a call for each part of each node, and a last one that only loads the outputs which are
/// constants. The rows of their launches count through `nests_of`.
struct ModelPlan : PlanTables {
  /// Those of a spare node start nothing in the tables, so that a run leaves them out.
  std::vector<std::vector<plan_call>> calls_of_node;
  std::map<ValueId, plan_place> places;  ///< Of the inputs, the outputs and the nodes' results.
  std::vector<Constant> values;          ///< Of the constants.
};

/// `schedules` has one entry for each task. The plan points into `partition`.
ModelPlan plan_model(const Partition& partition, const std::vector<AppliedSchedule>& schedules);

/// The inputs, and then the outputs.
std::vector<ValueId> tensors_of(const Graph& graph);

/// For the trials of a task, on a machine with `host_bytes`. `machine` names that, as in "a worker".
void check_trials_fit(const Task& task, const Target& target, int64_t host_bytes, const std::string& machine);
/// For a whole model on a GPU, before any schedule is known: its weights and the values between its kernels.
void check_model_fits(const Partition& partition, const Target& target);
/// For a run on this machine.
void check_plan_fits(const ModelPlan& plan, const Target& target);

}  // namespace runnel
