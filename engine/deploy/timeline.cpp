#include "engine/deploy/timeline.h"

#include <algorithm>
#include <numeric>

namespace runnel {

std::vector<KernelTime> kernel_times(const std::vector<std::vector<double>>& runs) {
  std::vector<std::vector<double>> by_total = runs;
  std::ranges::sort(by_total, {}, [](const std::vector<double>& run) {
    return std::accumulate(run.begin(), run.end(), 0.0);
  });
  const std::vector<double>& middle_run = by_total.at(by_total.size() / 2);
  std::vector<KernelTime> times;
  times.reserve(middle_run.size());
  for (size_t kernel = 0; kernel < middle_run.size(); ++kernel) {
    std::vector<double> samples(runs.size());
    std::ranges::transform(runs, samples.begin(),
                           [&](const std::vector<double>& run) { return run.at(kernel); });
    times.push_back({middle_run[kernel], median(samples), median_interval(samples)});
  }
  return times;
}

}  // namespace runnel
