#include "sessions/analysis/session_diff.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <numeric>
#include <set>

#include "sessions/analysis/duel.h"
#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/subject.h"
#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

/// Sorts the calls of both sessions into groups that do the same work.
class CallMatcher {
 public:
  CallMatcher(const SessionState& first, const SessionState& second) {
    add_calls(first, false);
    add_calls(second, true);
    // An operator has no nodes, and its task's name changes with its type.
    if (calls_.size() == 2) calls_[0].nodes = calls_[1].nodes;
    parents_.resize(calls_.size());
    std::iota(parents_.begin(), parents_.end(), 0);
    // Where one session calls a task more often, the calls that are left should be those that the other
    // fuses.
    match_keys(true);
    match_keys(false);
    match_nodes();
  }

  /// Groups with the same tasks make one layer.
  std::vector<LayerDiff> layers() {
    std::map<size_t, LayerDiff> groups;
    for (size_t at = 0; at < calls_.size(); ++at) {
      const Call& call = calls_[at];
      LayerDiff& group = groups[root_of(at)];
      group.match = call.has_twin ? LayerDiff::Match::Key : LayerDiff::Match::Nodes;
      ++(call.is_of_second ? group.second : group.first)[call.task];
    }
    std::vector<LayerDiff> found;
    for (auto& [root, group] : groups) {
      if (group.second.empty()) group.match = LayerDiff::Match::OnlyFirst;
      if (group.first.empty()) group.match = LayerDiff::Match::OnlySecond;
      merge_into(found, group);
    }
    return found;
  }

 private:
  struct Call {
    bool is_of_second;
    size_t task;
    std::string key;
    std::vector<std::string> nodes;
    bool has_twin = false;
  };

  void add_calls(const SessionState& state, bool is_second) {
    for (const KernelCall& call : calls_in(state.header())) {
      const Task& task = state.tasks()[call.task];
      // A log without calls gives one for each task, which stands for all of them.
      const int times = state.header().calls.empty() ? task.count : 1;
      const std::vector<std::string> nodes = call.nodes.empty() ? std::vector{task.name} : call.nodes;
      calls_.insert(calls_.end(), static_cast<size_t>(times), {is_second, call.task, task.key, nodes});
    }
  }

  void match_keys(bool needs_same_node) {
    std::multimap<std::pair<std::string, std::string>, size_t> waiting;
    for (size_t at = 0; at < calls_.size(); ++at) {
      Call& call = calls_[at];
      if (call.has_twin) continue;
      const std::pair<std::string, std::string> sought{call.key, needs_same_node ? call.nodes.front() : ""};
      if (!call.is_of_second) {
        waiting.emplace(sought, at);
      } else if (const auto twin = waiting.lower_bound(sought);
                 twin != waiting.end() && twin->first == sought) {
        call.has_twin = calls_[twin->second].has_twin = true;
        unite(at, twin->second);
        waiting.erase(twin);
      }
    }
  }

  void match_nodes() {
    std::map<std::string, size_t> owners;
    for (size_t at = 0; at < calls_.size(); ++at) {
      if (calls_[at].has_twin) continue;
      for (const std::string& node : calls_[at].nodes) unite(at, owners.emplace(node, at).first->second);
    }
  }

  /// A group's root is its earliest call.
  size_t root_of(size_t call) {
    while (parents_[call] != call) call = parents_[call] = parents_[parents_[call]];
    return call;
  }

  void unite(size_t one, size_t other) {
    const size_t one_root = root_of(one);
    const size_t other_root = root_of(other);
    parents_[std::max(one_root, other_root)] = std::min(one_root, other_root);
  }

  static void merge_into(std::vector<LayerDiff>& layers, const LayerDiff& group) {
    const auto same_tasks = [](const CallCounts& one, const CallCounts& other) {
      const auto task_of = &CallCounts::value_type::first;
      return std::ranges::equal(one, other, {}, task_of, task_of);
    };
    const auto layer = std::ranges::find_if(layers, [&](const LayerDiff& known) {
      return same_tasks(known.first, group.first) && same_tasks(known.second, group.second);
    });
    if (layer == layers.end()) return layers.push_back(group);
    for (const auto& [task, count] : group.first) layer->first[task] += count;
    for (const auto& [task, count] : group.second) layer->second[task] += count;
  }

  std::vector<Call> calls_;  ///< A's, and then B's.
  std::vector<size_t> parents_;
};

std::string calls_text(const SessionState& state, const CallCounts& calls) {
  std::vector<std::string> parts;
  for (const auto& [task, count] : calls)
    parts.push_back(state.tasks()[task].label + (count == 1 ? "" : fmt::format(" ({} calls)", count)));
  return fmt::to_string(fmt::join(parts, "; "));
}

std::vector<std::string> caveats_of(const SessionState& first, const SessionState& second) {
  const SessionHeader& one = first.header();
  const SessionHeader& other = second.header();
  std::vector<std::string> caveats;
  const auto note = [&](const char* what, const std::string& in_first, const std::string& in_second) {
    if (in_first != in_second)
      caveats.push_back(fmt::format("The {} differ: A has {}; B has {}.", what, in_first, in_second));
  };
  note("devices", one.target.description(), other.target.description());
  if (one.predict_only && other.predict_only) {
    caveats.emplace_back("Both only predict, so every time is an estimate.");
  } else if (one.predict_only || other.predict_only) {
    caveats.push_back(fmt::format("{} only predicts, so its times and all ratios are estimates.",
                                  one.predict_only ? "A" : "B"));
  }
  note("precisions", name_of(one.workload.chosen_precision()), name_of(other.workload.chosen_precision()));
  const auto tolerance_of = [](const SessionHeader& header) {
    return header.workload.choice ? fmt::format("{}", header.workload.choice->tolerance) : "none";
  };
  note("tolerances", tolerance_of(one), tolerance_of(other));
  if (one.workload_path.empty() || one.workload_path != other.workload_path)
    note("workloads", printable(one.workload.text), printable(other.workload.text));
  if (one.workload.dimensions != other.workload.dimensions || one.typical_sizes != other.typical_sizes)
    caveats.emplace_back("They were timed at different sizes.");
  if (first.damaged_lines() + second.damaged_lines() > 0)
    caveats.emplace_back("Damaged lines of a log were skipped, so a best schedule may be missing.");
  return caveats;
}

}  // namespace

std::optional<double> TimePair::speed_up() const {
  return has_both() ? std::optional(second->ms / first->ms) : std::nullopt;
}

std::optional<double> TimePair::gained_ms() const {
  return has_both() ? std::optional(second->ms - first->ms) : std::nullopt;
}

std::optional<double> LayerDiff::gained_ms() const {
  if ((!first.empty() && !times.first) || (!second.empty() && !times.second)) return {};
  return times.second.value_or(Timing{}).ms - times.first.value_or(Timing{}).ms;
}

std::string SessionDiff::verdict() const {
  if (whole_model.has_both())
    return winner_text(*whole_model.first, *whole_model.second) + " on the whole model";
  if (kernels.has_both()) return winner_text(*kernels.first, *kernels.second) + " in the sum of the kernels";
  return fmt::format("{} has no time for some of its layers", kernels.first ? "B" : "A");
}

SessionDiff diff_sessions(const SessionState& first, const SessionState& second) {
  SessionDiff diff{.whole_model = {whole_model_timing(first), whole_model_timing(second)},
                   .kernels = {kernels_timing(first), kernels_timing(second)},
                   .layers = CallMatcher(first, second).layers(),
                   .caveats = caveats_of(first, second)};
  for (LayerDiff& layer : diff.layers)
    layer.times = {calls_timing(first, layer.first), calls_timing(second, layer.second)};
  return diff;
}

const char* match_name(LayerDiff::Match match) {
  constexpr std::array kNames{"key", "nodes", "only A", "only B"};
  return kNames.at(static_cast<size_t>(match));
}

std::string gained_text(std::optional<double> ms) {
  if (!ms) return "-";
  if (*ms == 0) return "0";
  return (*ms < 0 ? "-" : "+") + time_text(std::abs(*ms));
}

std::string layer_text(const SessionState& first, const SessionState& second, const LayerDiff& layer) {
  const std::string in_first = calls_text(first, layer.first);
  const std::string in_second = calls_text(second, layer.second);
  if (in_first.empty() || in_second.empty()) return in_first + in_second;
  return in_first == in_second ? in_first : in_first + "; in B: " + in_second;
}

std::string winners_text(const SessionState& state, const CallCounts& calls) {
  std::vector<std::string> parts;
  for (const auto& [task, count] : calls) {
    if (const Trial* best = state.best_trial(task))
      parts.push_back(schedule_text({best->sketch, best->knobs}));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

std::optional<size_t> main_task_of(const SessionState& state, const CallCounts& calls) {
  std::optional<size_t> heaviest;
  double most_ms = 0;
  for (const auto& [task, count] : calls) {
    const double ms = count * state.progress(task).best_ms.value_or(0);
    if (ms <= most_ms) continue;
    heaviest = task;
    most_ms = ms;
  }
  return heaviest;
}

}  // namespace runnel
