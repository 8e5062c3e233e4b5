#include "sessions/log/renewal.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The stages by which a model is known: its products, or without any its reductions, or else all.
struct Fingerprint {
  struct Sum {
    double terms, results;
    /// The length of its longest reduction axis, and whether it adds integers.
    std::pair<int64_t, bool> family;
  };
  std::vector<Sum> sums;
  /// Of all calls. Stacking siblings, or parting the phases of a transposed convolution, keeps these totals.
  std::map<std::pair<int64_t, bool>, double> results_by_family;
  NamedSizes sizes;

  bool accounts_for(const Fingerprint& other) const {
    return std::ranges::all_of(other.sums, [&](const Sum& sum) {
      const auto is_twin = [&](const Sum& own) {
        return own.terms == sum.terms && own.results == sum.results && own.family.second == sum.family.second;
      };
      const auto total = results_by_family.find(sum.family);
      return std::ranges::any_of(sums, is_twin) ||
             (total != results_by_family.end() && total->second == other.results_by_family.at(sum.family));
    });
  }
};

int rank_of(const Stage& stage) { return (stage.reduces() ? 1 : 0) + (is_product(stage) ? 1 : 0); }

Fingerprint fingerprint_of(std::vector<Task> tasks) {
  std::erase_if(tasks, std::mem_fn(&Task::is_superseded));
  int top_rank = 0;
  for (const Task& task : tasks) {
    for (const Stage& stage : task.computation.stages) top_rank = std::max(top_rank, rank_of(stage));
  }
  Fingerprint print;
  for (const Task& task : tasks) {
    print.sizes.merge(task.computation.sizes());
    for (const Stage& stage : task.computation.stages) {
      if (rank_of(stage) < top_rank) continue;
      Fingerprint::Sum sum{point_count(stage.reduce_axes), point_count(stage.axes), {1, false}};
      if (stage.reduces()) {
        sum.family = {std::ranges::max(stage.reduce_axes, {}, &Axis::largest).largest(),
                      is_integer(reduction_type(task.computation.tensors, stage))};
      }
      print.results_by_family[sum.family] += task.count * sum.results;
      print.sums.push_back(sum);
    }
  }
  return print;
}

std::map<std::string, int> counts_by_key(const std::vector<Task>& tasks) {
  std::map<std::string, int> counts;
  for (const Task& task : tasks) {
    if (!task.is_superseded()) counts[task.key] = task.count;
  }
  return counts;
}

}  // namespace

bool is_session_of(const SessionHeader& session, const Workload& workload, const std::vector<Task>& tasks) {
  // A file may have moved, but an operator is known by its text.
  const bool may_be_it =
      session.workload_path.empty() ? session.workload.text == workload.text : !file_of(workload).empty();
  if (!may_be_it || session.workload.chosen_precision() != workload.chosen_precision()) return false;
  const Fingerprint stored = fingerprint_of(session.tasks), today = fingerprint_of(tasks);
  return stored.sizes == today.sizes && stored.accounts_for(today) && today.accounts_for(stored);
}

std::optional<Renewal> renewal_for(const SessionState& state, const SessionHeader& today) {
  const bool has_chosen = today.workload.choice != state.header().workload.choice;
  if (today.calls.empty() || (!has_chosen && counts_by_key(state.tasks()) == counts_by_key(today.tasks)))
    return {};
  Renewal renewal{state.elapsed_s(), {}, today.calls, has_chosen ? today.workload.choice : nullptr};
  std::set<std::string> names;
  for (const Task& task : state.tasks()) names.insert(task.name);
  std::vector<size_t> positions;
  for (const Task& task : today.tasks) {
    const std::optional<size_t> known = state.header().task_with(task.key);
    positions.push_back(known.value_or(state.tasks().size() + renewal.tasks.size()));
    if (known) continue;
    Task& added = renewal.tasks.emplace_back(task);
    for (int number = 2; !names.insert(added.name).second; ++number)
      added.name = fmt::format("{}_v{}", task.name, number);
  }
  for (KernelCall& call : renewal.calls) call.task = positions[call.task];
  return renewal;
}

}  // namespace runnel
