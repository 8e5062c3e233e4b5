#pragma once

#include "engine/cost/cost_model.h"

/// Training the networks that ship, and judging how a model ranks.
namespace runnel {

/// The timed schedules of one task.
struct TaskTimings {
  std::string name;
  std::vector<std::vector<double>> candidates{};  ///< Rows of the cost model.
  std::vector<double> latency_ms{};
};

/// Networks that predict what the prior misses. They learn from the ratios within each task, since a machine
/// that drifts gives each task a level of its own.
Ensemble pretrain(const std::vector<TaskTimings>& tasks, size_t networks, int steps);

/// The predicted ln(ms) of each of the task's schedules.
std::vector<double> predict_each(const CostModel& model, const TaskTimings& task);

struct RankingScore {
  double spearman;
  double top_1;  ///< The speed of the schedule that is predicted fastest, over that of the fastest.
};

RankingScore score_ranking(const std::vector<double>& predictions, const std::vector<double>& latency_ms);

}  // namespace runnel
