#pragma once

#include "engine/schedule/steps.h"
#include "engine/tensor/computation.h"

namespace runnel {

/// One level of a split axis.
struct Level {
  std::string name;
  std::string axis;
  Formula stride;
  std::optional<Formula> factor;  ///< Absent at the outermost level, which takes what is left.
};

struct ScheduledLoop {
  std::vector<Level> levels;  ///< Several if the loop is fused.
  LoopKind kind = LoopKind::Serial;
};

struct ScheduledStage {
  Stage stage;
  std::vector<ScheduledLoop> loops{};
  std::optional<ComputeAt> site{};
  std::string overwrites{};
  std::optional<StopAfter> early_stop{};
  std::optional<FallBack> fall_back{};
  std::string accumulate_at{};
  bool prefetches_results = false;
  bool adds_in_turn = false;
  bool joins_region = false;
  DataType sum_type = DataType::Float32;  ///< Of the reduction's result.
  std::vector<Pack> packs{};
  TailPolicy tails = TailPolicy::Guard;

  std::optional<Formula> unroll_limit{};
  std::optional<Formula> team{};
  Formula panel_copies = 2;
  MergeInRuns merging{};
  const MatrixInstruction* instruction = nullptr;
  /// What a panel adds to the result, if not just its own total, for which `Value::reduced()` stands.
  std::optional<Value> panel_result{};

  bool is_shared() const { return site && site->shared; }

  const std::string& name() const { return stage.target.tensor; }
  size_t position_of(const std::string& loop) const;
};

/// What a list of steps leaves: the input of the lowering.
struct ScheduleState {
  std::vector<Tensor> tensors;
  std::vector<ScheduledStage> stages;
};

/// Steps come from sketch rules, so one that does not apply is an `InternalError`.
ScheduleState apply_steps(const Computation& computation, const std::vector<Step>& steps);

}  // namespace runnel
