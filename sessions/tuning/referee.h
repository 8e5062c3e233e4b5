#pragma once

#include "engine/search/space.h"
#include "sessions/tuning/task_bench.h"
#include "sessions/tuning/tuning_context.h"

namespace runnel {

struct Finalist {
  int trial;
  double latency_ms;
  KernelImage image;
};

/// Decides which schedule is one task's best. The fastest of many noisy timings is partly luck, so finalists
/// are timed again side by side. The default schedule always joins them: its figure shows the machine's
/// drift.
class Referee {
 public:
  /// `space` and `bench` must outlive it.
  Referee(TuningContext& context, size_t task, const SearchSpace& space, TaskBench& bench)
      : context_(context), task_(task), space_(space), bench_(bench) {}

  /// Makes the task's present best the one to beat.
  void open_round();
  /// Races the round's fastest against it. `strict` is as for `unseats`.
  void close_round(std::vector<Finalist> challengers, bool strict);
  /// Times these side by side, into the log. It changes no best.
  void retime(const std::vector<Finalist>& kernels);
  /// Races the best of all rounds once more, and for longer.
  void run_final();
  /// The trial that came nearest to the best.
  std::optional<int> runner_up() const {
    return runners_up_.empty() ? std::nullopt : std::optional(runners_up_.front().trial);
  }

 private:
  void race(std::vector<Finalist> entrants, const TimingSettings& timing, bool strict, bool final);
  /// The position of the entrant that wins.
  size_t winner_of(const Race& race, const std::vector<Measurement>& results, bool strict) const;
  /// Logs the rates of a kernel that has beaten a roof.
  void correct_roofs(const Race::Entry& entry);

  TuningContext& context_;
  size_t task_;
  const SearchSpace& space_;
  TaskBench& bench_;
  std::optional<Finalist> champion_;
  /// Those that came nearest to winning, nearest first. A latency here is a share of the present champion's.
  std::vector<Finalist> runners_up_;
};

/// Whether samples that were taken in turn show a gain that is more than noise. If `strict`, it must pass a
/// t-test however large it is.
bool unseats(const std::vector<double>& challenger_ms, const std::vector<double>& champion_ms, bool strict);

/// One entrant of a race that lost its cores.
struct DisturbedEntrant {
  Timing before;  ///< Its figure ahead of that race.
  std::vector<double> samples_ms;
};
/// Such a race proves little, so figures that were not disturbed go first.
bool unseats_despite_disturbance(const DisturbedEntrant& challenger, const DisturbedEntrant& champion);

/// Those of a round's trials that are worth a race against a best that takes `champion_ms`.
std::vector<Finalist> challengers_among(std::vector<Finalist> trials, const SessionState& state,
                                        double champion_ms);

/// About how long `run_final` takes for a task, in seconds.
double final_race_s(const Task& task, const TaskProgress& progress);

}  // namespace runnel
