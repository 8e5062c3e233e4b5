#include "engine/cost/pretraining.h"

#include <algorithm>
#include <cmath>

#include "engine/cost/trainer.h"
#include "engine/support/parallel.h"
#include "engine/support/statistics.h"

namespace runnel {

/// Just enough to keep predictions near real milliseconds.
constexpr double kLevelWeight = 0.05;

/// A short training needs a high rate to get anywhere, and a long one would learn the noise with it.
static double rate_for(int steps) { return std::clamp(4.0 / steps, 2e-3, 5e-3); }

Ensemble pretrain(const std::vector<TaskTimings>& tasks, size_t networks, int steps) {
  std::vector<NetworkExample> examples;
  for (size_t t = 0; t < tasks.size(); ++t) {
    const double fastest_ms = std::ranges::min(tasks[t].latency_ms);
    for (size_t c = 0; c < tasks[t].candidates.size(); ++c) {
      const std::vector<double>& row = tasks[t].candidates[c];
      const double latency_ms = tasks[t].latency_ms[c];
      examples.push_back(example_of(row, std::log(latency_ms) - row[kLogPriorColumn], t));
      examples.back().weight = weight_by_speed(latency_ms, fastest_ms);
    }
  }
  std::vector<std::vector<float>> weights(networks);
  for_each_on_all_cores(networks, [&](size_t seed) {
    weights[seed] = Trainer(seed).train(examples, {steps, kLevelWeight, rate_for(steps)});
  });
  return {weights.begin(), weights.end()};
}

std::vector<double> predict_each(const CostModel& model, const TaskTimings& task) {
  std::vector<double> predictions(task.candidates.size());
  std::ranges::transform(task.candidates, predictions.begin(),
                         [&](const std::vector<double>& row) { return model.predict(Matrix(row)).front(); });
  return predictions;
}

RankingScore score_ranking(const std::vector<double>& predictions, const std::vector<double>& latency_ms) {
  const auto first = static_cast<size_t>(std::ranges::min_element(predictions) - predictions.begin());
  return {spearman(predictions, latency_ms), std::ranges::min(latency_ms) / latency_ms[first]};
}

}  // namespace runnel
