#include "engine/tolerance/layer_times.h"

#include "engine/support/statistics.h"
#include "engine/support/stopwatch.h"

namespace runnel {
namespace {

constexpr int kFewestTurns = 3, kMostTurns = 40;
constexpr double kTimingSeconds = 1.5;

/// For each method, the nodes of the model that takes it wherever it can. They start with the exact model's.
std::vector<std::vector<size_t>> uniform_runs(const Alternatives& alternatives) {
  std::map<const Rounding*, Alternatives::Mix> mixes{
      {nullptr, Alternatives::Mix(alternatives.layers().size())}};
  for (size_t layer = 0; layer < alternatives.layers().size(); ++layer) {
    for (size_t at = 0; const Alternatives::Variant& variant : alternatives.layers()[layer].variants)
      mixes.try_emplace(variant.rounding, alternatives.layers().size()).first->second[layer] = at++;
  }
  std::vector<std::vector<size_t>> runs;
  runs.reserve(mixes.size());
  for (const auto& [rounding, mix] : mixes) runs.push_back(alternatives.nodes_of(mix));
  return runs;
}

/// By task. The methods take turns, so that a machine that changes its pace favours none.
std::vector<double> task_times(Alternatives& alternatives, const std::vector<std::vector<size_t>>& runs,
                               double seconds) {
  const Partition& partition = alternatives.partition();
  std::vector<std::vector<double>> samples(partition.tasks.size());
  const Stopwatch watch;
  for (int turn = 0; turn < kFewestTurns || (turn < kMostTurns && watch.seconds() < seconds); ++turn) {
    for (const std::vector<size_t>& run : runs) {
      for (const size_t node : run)
        samples[partition.task_of_node[node]].push_back(alternatives.model().time_node(node));
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

}  // namespace

std::vector<double> time_alternatives(Alternatives& alternatives) {
  const Partition& partition = alternatives.partition();
  const Graph& graph = partition.graph;
  const std::vector<std::vector<size_t>> runs = uniform_runs(alternatives);
  const auto points = static_cast<double>(graph.typical.size());
  std::vector<double> shares(graph.nodes.size()), totals;
  for (const SizeValues& sizes : graph.typical) {
    if (!graph.sizes.empty()) {
      alternatives.model().set_inputs({}, sizes);
      alternatives.model().take_inputs();
    }
    const std::vector<double> by_task = task_times(alternatives, runs, kTimingSeconds / points);
    double& total = totals.emplace_back();
    for (const size_t node : runs.front()) total += by_task[partition.task_of_node[node]];
    for (size_t node = 0; node < shares.size(); ++node)
      shares[node] += by_task[partition.task_of_node[node]] / total;
  }
  for (double& share : shares) share *= geometric_mean(totals) / points;
  return shares;
}

}  // namespace runnel
