#include "sessions/log/size_times.h"

#include <algorithm>

#include "engine/support/statistics.h"

namespace runnel {
namespace {

/// `times`, as they would be if the geometric mean of `beside` were `figure`.
std::vector<double> scaled(std::vector<double> times, const std::vector<double>& beside,
                           std::optional<double> figure) {
  if (!figure || beside.empty()) return {};
  for (double& time : times) time *= *figure / geometric_mean(beside);
  return times;
}

}  // namespace

std::optional<size_t> position_of(const SizeValues& sizes, const Task& task) {
  const auto found = std::ranges::find_if(
      task.timed_sizes, [&](const SizeValues& own) { return std::ranges::includes(sizes, own); });
  return found == task.timed_sizes.end() ? std::nullopt
                                         : std::optional<size_t>(found - task.timed_sizes.begin());
}

TimesBySize times_by_size(const SessionState& state, size_t task) {
  const TaskProgress& progress = state.progress(task);
  if (!state.tasks()[task].has_range())
    return {scaled({1}, {1}, progress.default_ms), scaled({1}, {1}, progress.best_ms)};
  const RangeSplit split = state.parts_of(task);
  const std::vector<double> plain = progress.default_trial
                                        ? state.trials()[*progress.default_trial].result.by_size_ms
                                        : std::vector<double>{};
  return {scaled(plain, plain, progress.default_ms),
          scaled(split.by_size_ms, split.whole_ms, progress.best_ms)};
}

std::vector<TotalAtSize> totals_by_size(const SessionState& state) {
  std::vector<TotalAtSize> totals;
  for (const SizeValues& sizes : state.header().typical_sizes) totals.push_back({sizes, 0, 0});
  if (totals.empty()) return totals;
  for (const size_t index : state.current_tasks()) {
    const Task& task = state.tasks()[index];
    const TimesBySize times = times_by_size(state, index);
    for (TotalAtSize& total : totals) {
      const std::optional<size_t> size = position_of(total.sizes, task);
      if (!size) continue;
      const auto add = [&](std::optional<double>& sum, const std::vector<double>& each) {
        sum = sum && !each.empty() ? std::optional(*sum + task.count * each[*size]) : std::nullopt;
      };
      add(total.default_ms, times.default_ms);
      add(total.best_ms, times.best_ms);
    }
  }
  return totals;
}

std::vector<double> shares_by_size(const SessionState& state, size_t task) {
  const std::vector<TotalAtSize> totals = totals_by_size(state);
  if (totals.empty() ||
      !std::ranges::all_of(totals, [](const TotalAtSize& total) { return total.best_ms.has_value(); }))
    return {};
  const Task& own = state.tasks()[task];
  if (own.is_superseded()) return {};
  const std::vector<double> times = times_by_size(state, task).best_ms;
  std::vector<double> shares(own.timed_sizes.size());
  for (const TotalAtSize& total : totals) {
    if (const std::optional<size_t> size = position_of(total.sizes, own))
      shares[*size] += own.count * times[*size] / total.best_ms.value() / static_cast<double>(totals.size());
  }
  return shares;
}

}  // namespace runnel
