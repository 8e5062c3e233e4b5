#pragma once

#include "engine/deploy/compiled_model.h"
#include "sessions/tuning/confirmation.h"

namespace runnel {

/// A session's whole model under several line-ups, on this machine's device.
class ModelRace {
 public:
  /// Throws `InputError` if the workload is gone, or has changed.
  explicit ModelRace(SessionState session);

  /// The line-ups take turns. Each is compiled when it first races.
  std::vector<ModelTimes> time(const std::vector<LineUp>& line_ups);

 private:
  void prepare(const std::vector<LineUp>& line_ups);

  SessionState session_;
  GivenInputs given_;
  Partition partition_;
  std::vector<size_t> positions_;  ///< Of its tasks, among the session's.
  std::map<std::pair<size_t, int>, std::pair<LoopNest, KernelImage>> kernels_;  ///< By task and trial.
  std::map<LineUp, std::unique_ptr<CompiledModel>> models_;
};

/// How long the turns of one line-up take, for a model of that latency.
double seconds_of_turns(double model_ms);

}  // namespace runnel
