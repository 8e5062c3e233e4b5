#pragma once

#include <unordered_set>

#include "engine/measure/builder.h"
#include "engine/search/policy.h"
#include "sessions/run_context.h"

namespace runnel {

/// The rounds of one task: propose, build, check and time, log, race the finalists.
class TaskTuner {
 public:
  /// Takes in what the log already says of the task.
  TaskTuner(RunContext& context, size_t task);

  /// Times the default schedule, unless an earlier run did.
  void measure_default();
  void run_round();
  /// Whether its space is used up, or the early-stop rule has ended it.
  bool retired() const;

 private:
  struct Finalist {
    int trial;
    double latency_ms;
    KernelImage image;
  };

  const Task& task() const { return context_.state().tasks()[index_]; }
  const TaskProgress& progress() const { return context_.state().progress(index_); }
  void learn(const Schedule& schedule, const Trial& trial);
  Measurement judge(const Build& build, bool is_default);
  std::vector<Finalist> try_schedules(std::vector<Schedule> schedules, const std::string& origin,
                                      Round& round);
  std::optional<Finalist> incumbent();
  void race(std::optional<Finalist> champion, std::vector<Finalist> challengers);

  RunContext& context_;
  size_t index_;
  SearchSpace space_;
  std::unique_ptr<Policy> policy_;
  RunnerTask runner_task_;
  std::unordered_set<uint64_t> built_;     ///< Hashes of concrete nests.
  std::map<int, KernelImage> best_image_;  ///< Of the best trial, by its id.

  bool has_default_ = false;
  bool exhausted_ = false;
};

}  // namespace runnel
