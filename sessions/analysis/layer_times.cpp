#include "sessions/analysis/layer_times.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

void add_kernel_time(Timing& sum, const KernelTime& time) {
  const ConfidenceInterval before = sum.interval.value_or(ConfidenceInterval{});
  sum.ms += time.median_ms;
  sum.interval = {before.low + time.interval.low, before.high + time.interval.high};
}

void add_kernel_time(std::optional<Timing>& sum, const KernelTime& time) {
  if (!sum) sum.emplace();
  add_kernel_time(*sum, time);
}

/// Empty if the model no longer runs one of them.
std::set<size_t> tasks_of_calls(const std::vector<size_t>& calls, const Timeline& timeline,
                                const std::vector<Task>& tasks) {
  std::set<size_t> found;
  for (const size_t call : calls) {
    const std::optional<size_t> task = task_of(timeline.calls[call], tasks);
    if (!task) return {};
    found.insert(*task);
  }
  return found;
}

/// Joins the tasks that share a kernel.
std::vector<LayerGroup> groups_in(const Timeline& timeline, const std::vector<Task>& tasks) {
  std::vector<LayerGroup> groups;
  for (const Timeline::PeerKernel& kernel : timeline.peer_kernels) {
    std::set<size_t> joined = tasks_of_calls(kernel.calls, timeline, tasks);
    const auto overlaps = [own = joined](const LayerGroup& group) {
      return std::ranges::any_of(own, [&](size_t task) { return group.tasks.contains(task); });
    };
    for (const LayerGroup& group : groups) {
      if (overlaps(group)) joined.insert(group.tasks.begin(), group.tasks.end());
    }
    std::erase_if(groups, overlaps);
    if (!joined.empty()) groups.push_back({joined});
  }
  return groups;
}

}  // namespace

Timelines timelines_of(const SessionState& state, const SizeValues& timed) {
  static const Timeline none;
  const std::map<SizeValues, Timeline>& all = state.compared_timelines();
  const Timeline& compared = all.contains(timed) ? all.at(timed) : none;
  const std::optional<Confirmation>& confirmation = state.confirmation();
  if (!confirmation || confirmation->timeline.calls.empty()) return {compared, compared};
  const bool is_newer = compared.calls.empty() || confirmation->elapsed_s > state.comparison()->elapsed_s;
  return {is_newer ? confirmation->timeline : compared, compared};
}

void PeerWork::add(const Timeline::PeerKernel& kernel) {
  add_kernel_time(time, kernel.time);
  ms_by_op[kernel.op] += kernel.time.median_ms;
}

std::string PeerWork::ops_text() const {
  std::multimap<double, std::string, std::greater<>> slowest_first;
  for (const auto& [op, ms] : ms_by_op) slowest_first.emplace(ms, op + " " + time_text(ms));
  return fmt::format("{}", fmt::join(slowest_first | std::views::values, ", "));
}

const LayerGroup* LayerTimes::group_of(size_t task) const {
  const auto found =
      std::ranges::find_if(groups, [&](const LayerGroup& group) { return group.tasks.contains(task); });
  return found == groups.end() ? nullptr : &*found;
}

std::optional<size_t> task_of(const Timeline::Call& call, const std::vector<Task>& tasks) {
  const auto found = std::ranges::find(tasks, call.task, &Task::name);
  if (found == tasks.end() || found->is_superseded()) return {};
  return found - tasks.begin();
}

LayerTimes layer_times(const std::vector<Task>& tasks, Timelines timelines) {
  LayerTimes times;
  times.own.resize(tasks.size());
  times.groups = groups_in(timelines.compared, tasks);
  std::map<size_t, LayerGroup*> group_of;
  for (LayerGroup& group : times.groups) {
    for (const size_t task : group.tasks) group_of[task] = &group;
  }

  for (const Timeline::Call& call : timelines.own.calls) {
    add_kernel_time(times.own_total, call.time);
    const std::optional<size_t> task = task_of(call, tasks);
    if (!task) continue;
    add_kernel_time(times.own[*task], call.time);
    if (group_of.contains(*task)) add_kernel_time(group_of.at(*task)->own, call.time);
  }
  for (const Timeline::PeerKernel& kernel : timelines.compared.peer_kernels) {
    add_kernel_time(times.peer_total, kernel.time);
    const std::set<size_t> owners = tasks_of_calls(kernel.calls, timelines.compared, tasks);
    LayerGroup* group = owners.empty() ? nullptr : group_of.at(*owners.begin());
    (group != nullptr ? group->peer : times.left_over).add(kernel);
    for (const size_t helped : tasks_of_calls(kernel.helped_calls, timelines.compared, tasks)) {
      if (!group_of.contains(helped) || group_of.at(helped) == group) continue;
      group_of.at(helped)->has_moved_nodes = true;
      if (group != nullptr) group->has_moved_nodes = true;
    }
  }
  return times;
}

std::string sums_text(const LayerTimes& times) {
  if (!times.own_total) return {};
  const std::string own = "In a run, Runnel's kernels take " + timing_text(*times.own_total);
  if (!times.peer_total) return own + ".";
  const std::string both = own + " and ONNX Runtime's " + timing_text(*times.peer_total);
  if (times.left_over.ms_by_op.empty()) return both + ".";
  return fmt::format("{}, of which {} belong to no layer: {}.", both, time_text(times.left_over.time.ms),
                     times.left_over.ops_text());
}

}  // namespace runnel
