#pragma once

#include "sessions/log/records.h"

namespace runnel {

/// A time as people are shown it, with all that says how far to trust it.
struct Timing {
  double ms = 0;
  std::optional<ConfidenceInterval> interval{};
  bool is_predicted = false;
  bool is_disturbed = false;  ///< Other work had the cores while it was measured.
};
/// Without the interval if that is unknown, or does not hold `ms`.
Timing measured_timing(double ms, ConfidenceInterval interval);

/// The whole model, timed in one piece.
struct ModelTiming {
  double elapsed_s;
  Timing timing;
  std::optional<double> kernels_ms;  ///< The sum of its kernels at that moment.
  bool is_current = true;            ///< No task has another best since.
};

struct KnownLimits {
  DeviceLimits probed;  ///< The highest of the probes, or else the nominal ones.
  DeviceLimits seen;    ///< Those, or a kernel's where it was faster.
};
DeviceLimits highest_of(const DeviceLimits& one, const DeviceLimits& other);

/// In a session that only predicts, the figures are predictions.
struct TaskProgress {
  struct RoundEnd {
    size_t trials;                 ///< How many the task had by then.
    std::optional<size_t> leader;  ///< The best when the round began.
  };
  /// The figures after one change to them, as they were measured. No later record changes it.
  struct Standing {
    double elapsed_s;
    size_t trials;
    double best_ms;
    std::optional<double> default_ms;
  };

  std::vector<size_t> trials;  ///< Positions in `SessionState::trials`.
  std::optional<size_t> default_trial;
  std::optional<size_t> best;
  // The figures that people are shown. They come from the last race that was not disturbed, or from a later
  // trial that beat it.
  std::optional<double> default_ms;
  std::optional<double> best_ms;  ///< Above `default_ms` only if it is pinned.
  std::optional<ConfidenceInterval> best_interval_ms;
  /// The best's last timing, also on a machine that has slowed down. The search goes by this one, since its
  /// next trials meet the same machine.
  std::optional<double> latest_ms;
  /// For each round, the share of the best's time that it saved, by the figures of its own race.
  std::vector<double> gains;
  /// How many of `trials` there were when the best last improved by more than noise.
  size_t trials_at_last_gain = 0;
  /// The rounds since the last one that gained more than noise.
  size_t stale_rounds = 0;
  /// The default schedule's figures, from its trial and then from each race. Only the machine changes them.
  std::vector<double> default_history_ms;
  std::vector<Standing> standings;
  std::vector<Retiming> retimings;
  std::vector<Race> races;
  std::vector<std::shared_ptr<const SampledProfile>> profiles;
  std::vector<RoundEnd> rounds;
  std::multimap<size_t, Descent> descents;       ///< By round.
  std::optional<RangeSplit> split;               ///< The last, which may be of an earlier best.
  std::map<std::string, StoredSketch> sketches;  ///< By key.
  /// If a renewal added the task: how many the session had before. It takes over from those.
  size_t predecessors = 0;
  bool is_pinned = false;  ///< The user has chosen `best`.
  bool is_left_out = false;

  /// The slowest of the default's figures over the fastest, less 1.
  double drift() const;
};

/// A smaller gain is noise.
constexpr double kMinGain = 0.01;

/// All that a log says, as a plain value. The engine and the GUI each keep one and apply the same records.
class SessionState {
 public:
  SessionState() = default;
  explicit SessionState(SessionHeader header)
      : header_(std::move(header)), progress_(header_.tasks.size()), open_rounds_(header_.tasks.size()) {}

  /// Throws `InputError` if the record names an unknown task or trial, and then changes nothing.
  void apply(Record record);
  /// Throws what `apply` would.
  void check(const Steering& steering) const;
  /// For a line of the log that was skipped.
  void note_damage(std::string fault);

  const SessionHeader& header() const { return header_; }
  /// Those of the first line, and then of each renewal. Some may be superseded.
  const std::vector<Task>& tasks() const { return header_.tasks; }
  /// The positions of those that the model runs.
  std::vector<size_t> current_tasks() const;
  const std::vector<Trial>& trials() const { return trials_; }
  size_t failed_trials() const { return failed_; }
  size_t damaged_lines() const { return damaged_lines_; }
  /// What is wrong with the first few of them.
  const std::vector<std::string>& damage() const { return damage_; }
  const std::vector<Notice>& notices() const { return notices_; }
  const TaskProgress& progress(size_t task) const { return progress_[task]; }
  double elapsed_s() const { return elapsed_s_; }
  /// The sums over all kernels, whenever a figure changed.
  const std::vector<TaskProgress::Standing>& totals() const { return totals_; }
  /// Their seconds, and their sums of the bests.
  std::vector<std::pair<double, double>> total_history() const;
  const ModelChange& model() const { return model_; }
  const std::optional<RunStart>& last_run() const { return last_run_; }
  size_t model_changes() const { return model_changes_; }
  const std::optional<Comparison>& comparison() const { return comparison_; }
  /// That of the last run, unless there have been trials since.
  const std::optional<Confirmation>& confirmation() const { return confirmation_; }
  /// From each confirmation, and each comparison that is not for one size alone.
  const std::vector<ModelTiming>& model_timings() const { return model_timings_; }
  /// The last comparison at each choice of the named sizes.
  const std::map<SizeValues, PeerRace>& races_by_size() const { return races_by_size_; }
  /// The timeline of each of those, or of the last comparison of fixed shapes.
  const std::map<SizeValues, Timeline>& compared_timelines() const { return compared_timelines_; }
  /// For each race in turn, what `disturbance_in` said of it if it is marked as disturbed, and otherwise 1.
  const std::vector<double>& disturbances() const { return disturbances_; }
  /// The races that were slow in that way, or lost their cores.
  size_t disturbed_races() const { return disturbed_races_; }
  /// How many times as slowly as before the default or the best ran in a race, if that is too much to be
  /// drift; otherwise 1.
  double disturbance_in(const Race& race) const;
  int next_trial_id() const { return positions_.empty() ? 1 : positions_.rbegin()->first + 1; }
  KnownLimits known_limits() const;
  /// The highest rates that were measured, or else the nominal ones.
  DeviceLimits limits() const { return known_limits().seen; }

  /// Throws `InputError` if there is no such task.
  size_t task_named(const std::string& name) const;
  const Trial* best_trial(size_t task) const;
  /// The schedules that serve a task's range, and their times at its timed sizes: its split, or else one part
  /// for the best. It has no parts while there is no best.
  RangeSplit parts_of(size_t task) const;
  /// Null if the log lacks it.
  const StoredSketch* sketch_of(const Trial& trial) const;
  bool has_trial(int id) const { return positions_.contains(id); }
  const Trial& trial_numbered(int id) const { return trials_[positions_.at(id)]; }
  size_t position_of(int id) const { return positions_.at(id); }
  /// The figure that people are shown for a trial: that of its last race, or else its own.
  std::optional<double> standing_ms(size_t position) const;
  /// The same, with its interval.
  std::optional<Timing> standing(size_t position) const;
  bool was_raced(size_t position) const { return raced_.contains(position); }
  /// Whether the trial lost its cores, and no race has timed it better. No model should learn from it.
  bool is_only_disturbed(size_t position) const;
  /// A trial's figure with the machine's drift taken out, so that those of different rounds compare.
  std::optional<double> steady_ms(size_t position) const;
  /// The sum over all kernels of the model, once every task has such a figure.
  std::optional<double> total_ms(std::optional<double> TaskProgress::* figure) const;

 private:
  /// What a task's next race and the end of its round are compared with.
  struct OpenRound {
    std::optional<size_t> champion;
    double champion_ms = 0;
    std::optional<size_t> unpinned_best;  ///< What a pin has displaced.
    size_t raced_trials = 0;
    double slowdown = 1;
    size_t disturbed_races = 0;  ///< In a row.
  };

  void add(Trial added);
  void add(StoredSketch sketch);
  void add(Renewal renewal);
  void add(RunStart run) { last_run_ = std::move(run); }
  void add(const Steering& steering);
  void add(Descent descent);
  void add(SampledProfile profile);
  void add(const Race& race);
  void add(const Round& round);
  void add(const Probe& probe);
  void add(const Retiming& pass);
  void add(RangeSplit split);
  void add(Notice notice);
  void add(const ModelChange& change);
  void add(Comparison comparison);
  void add(Confirmation confirmation);
  void note_default(size_t task, double latency_ms);
  void check(const Race& race) const;
  void take_figures(size_t task, const Race& race, double disturbance);
  void make_best(size_t task, size_t position, double seconds);
  void note_standing(size_t task, double seconds);
  void note_model_timing(double seconds, const Timing& timing);
  /// Of its last race, or else its own. The trial must have a figure.
  Timing own_timing(size_t position) const;

  SessionHeader header_;
  std::vector<TaskProgress> progress_;
  std::vector<OpenRound> open_rounds_;
  std::vector<Trial> trials_;
  std::vector<double> slowdowns_;    ///< Of the machine, during each trial.
  std::map<int, size_t> positions_;  ///< By trial id.
  std::map<size_t, Timing> raced_;   ///< By position.
  std::vector<TaskProgress::Standing> totals_;
  std::vector<ModelTiming> model_timings_;
  std::vector<std::optional<size_t>> bests_when_timed_;  ///< At the last of those.
  size_t disturbed_races_ = 0;
  std::vector<double> disturbances_;
  std::optional<RunStart> last_run_;
  ModelChange model_;
  size_t model_changes_ = 0;
  std::optional<Comparison> comparison_;
  std::optional<Confirmation> confirmation_;
  std::map<SizeValues, PeerRace> races_by_size_;
  std::map<SizeValues, Timeline> compared_timelines_;
  std::vector<Notice> notices_;
  std::vector<std::string> damage_;
  size_t damaged_lines_ = 0;
  size_t failed_ = 0;
  KnownLimits limits_;
  double elapsed_s_ = 0;
};

}  // namespace runnel
