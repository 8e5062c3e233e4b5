#include "engine/cost/pretraining.h"

#include <algorithm>
#include <cmath>

#include "engine/support/statistics.h"

namespace runnel {

void level_tasks(std::vector<TaskTimings>& tasks) {
  std::vector<double> levels;
  for (const TaskTimings& task : tasks) {
    std::vector<double> misses(task.candidates.size());
    std::ranges::transform(task.candidates, task.latency_ms, misses.begin(),
                           [](const std::vector<double>& row, double latency_ms) {
                             return latency_ms / std::exp(row[kLogPriorColumn]);
                           });
    levels.push_back(median(misses));
  }
  const double common = median(levels);
  for (size_t t = 0; t < tasks.size(); ++t) {
    for (double& latency_ms : tasks[t].latency_ms) latency_ms *= common / levels[t];
  }
}

Ensemble pretrain(const std::vector<TaskTimings>& tasks, size_t networks, int steps) {
  std::vector<NetworkExample> examples;
  for (const TaskTimings& task : tasks) {
    const double fastest = std::ranges::min(task.latency_ms);
    for (size_t c = 0; c < task.candidates.size(); ++c) {
      const std::vector<double>& row = task.candidates[c];
      examples.push_back({{row.begin() + kFirstFeatureColumn, row.end()},
                          static_cast<float>(std::log(task.latency_ms[c]) - row[kLogPriorColumn]),
                          static_cast<float>(std::sqrt(fastest / task.latency_ms[c]))});
    }
  }
  Ensemble ensemble;
  while (ensemble.size() < networks)
    ensemble.emplace_back(open_network(ensemble.size()))->train(examples, steps);
  return ensemble;
}

std::vector<double> predict_each(CostModel& model, const TaskTimings& task) {
  std::vector<double> predictions;
  for (const std::vector<double>& candidate : task.candidates) {
    Matrix row(1, candidate.size());
    std::ranges::copy(candidate, row.row(0).begin());
    predictions.push_back(model.predict(row).front());
  }
  return predictions;
}

RankingScore score_ranking(const std::vector<double>& predictions, const std::vector<double>& latency_ms) {
  const auto first = static_cast<size_t>(std::ranges::min_element(predictions) - predictions.begin());
  return {spearman(predictions, latency_ms), std::ranges::min(latency_ms) / latency_ms[first]};
}

}  // namespace runnel
