#pragma once

#include <set>

#include "sessions/analysis/timing.h"

/// Where a whole run's time goes, task by task, in Runnel and in ONNX Runtime.
namespace runnel {

/// Each may be empty, and both may be the same.
struct Timelines {
  const Timeline& own;       ///< The newest that has Runnel's kernels.
  const Timeline& compared;  ///< That of the last comparison, which has ONNX Runtime's too.
};
/// `timed` is one of the typical sizes, and is empty for fixed shapes.
Timelines timelines_of(const SessionState& state, const SizeValues& timed);

/// Some of ONNX Runtime's kernels, added up.
struct PeerWork {
  Timing time{};
  std::map<std::string, double> ms_by_op{};

  void add(const Timeline::PeerKernel& kernel);
  /// Such as "Conv 1.20 ms, Relu 30.0 µs", with the slowest first.
  std::string ops_text() const;
};

/// Tasks that ONNX Runtime times together, since one of its kernels does the work of several. Most groups
/// have one task.
struct LayerGroup {
  std::set<size_t> tasks;
  PeerWork peer{};
  std::optional<Timing> own{};  ///< Of all calls of the tasks.
  /// Whether a lesser node lies on one side of the group's edge in Runnel, and on the other in ONNX Runtime.
  bool has_moved_nodes = false;
};

/// Each time is a sum of kernels' medians over several runs, and its interval is the sum of theirs.
struct LayerTimes {
  std::vector<std::optional<Timing>> own;  ///< By task, of all its calls.
  std::vector<LayerGroup> groups;
  PeerWork left_over;  ///< What belongs to no task, such as changes of layout.
  /// Of all kernels. ONNX Runtime's are those of the groups, and those that are left over.
  std::optional<Timing> own_total, peer_total;

  /// Null if none of ONNX Runtime's kernels is known to do the task's work.
  const LayerGroup* group_of(size_t task) const;
};
LayerTimes layer_times(const std::vector<Task>& tasks, Timelines timelines);

/// The task of one of a timeline's calls, if the model still runs it.
std::optional<size_t> task_of(const Timeline::Call& call, const std::vector<Task>& tasks);

/// The sums of both sides, with what is left over. Empty without a timeline.
std::string sums_text(const LayerTimes& times);

}  // namespace runnel
