#pragma once

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/deploy/model_plan.h"

namespace runnel::cli {

/// What `run` and `compare` make of their flags, before anything is compiled. It says on standard error which
/// tasks take the default.
struct LoadedModel {
  explicit LoadedModel(const Options& options);

  std::optional<SessionState> session;
  Target target;
  Workload workload;
  GivenInputs given;
  Partition partition;
  SizeValues sizes;  ///< Of this run, if the kernels are for ranges.
  std::vector<AppliedSchedule> schedules;
};

}  // namespace runnel::cli
