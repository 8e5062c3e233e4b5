#pragma once

#include "sessions/analysis/timing.h"

/// Two sessions, A and B, layer by layer.
namespace runnel {

/// One thing's time in both sessions. A side lacks it until it has been timed there.
struct TimePair {
  std::optional<Timing> first;
  std::optional<Timing> second;

  bool has_both() const { return first && second; }
  /// B's time over A's.
  std::optional<double> speed_up() const;
  /// B's time less A's.
  std::optional<double> gained_ms() const;
  /// The speed-up as in "1.32x", or "a tie", or "-".
  std::string speed_up_text() const { return gain_text(second, first); }
};

/// Calls of the two models that do the same work. Every call is in one layer.
struct LayerDiff {
  enum class Match : uint8_t { Key, Nodes, OnlyFirst, OnlySecond };

  Match match;
  CallCounts first;
  CallCounts second;
  TimePair times{};  ///< Of all those calls.

  /// B's time less A's, where a side without calls takes none.
  std::optional<double> gained_ms() const;
};

struct SessionDiff {
  TimePair whole_model;
  TimePair kernels;                  ///< The sums of all layers.
  std::vector<LayerDiff> layers;     ///< In A's running order, and then those that only B has.
  std::vector<std::string> caveats;  ///< A sentence for each reason to read the ratios with care.

  /// Names the faster, by the whole model if both have timed that.
  std::string verdict() const;
};

/// Calls are matched by their tasks' keys. Those that are left are matched by the model's nodes, which may
/// take several calls on either side.
SessionDiff diff_sessions(const SessionState& first, const SessionState& second);

/// "key", "nodes", "only A" or "only B".
const char* match_name(LayerDiff::Match match);
/// With its sign, as in "+1.20 ms", or "-".
std::string gained_text(std::optional<double> ms);
/// The labels of its tasks and the numbers of their calls, with B's too where those are others.
std::string layer_text(const SessionState& first, const SessionState& second, const LayerDiff& layer);
/// The tasks' best schedules.
std::string winners_text(const SessionState& state, const CallCounts& calls);
/// The task that takes most of the calls' time, among those that have a best.
std::optional<size_t> main_task_of(const SessionState& state, const CallCounts& calls);

}  // namespace runnel
