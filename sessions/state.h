#pragma once

#include "sessions/records.h"

namespace runnel {

/// In a session that only predicts, the figures are predictions.
struct TaskProgress {
  std::vector<size_t> trials;  ///< Positions in `SessionState::trials`.
  std::optional<double> default_ms;
  std::optional<size_t> default_trial;
  /// From the last race, or from a later trial that beat it. Never above `default_ms`.
  std::optional<double> best_ms;
  std::optional<size_t> best;
  std::vector<double> best_ms_by_round;
  /// How many of `trials` there were when the best last improved by more than noise.
  size_t trials_at_last_gain = 0;
};

/// All that a log says, as a plain value. The engine and the GUI each keep one and apply the same records.
class SessionState {
 public:
  SessionState() = default;
  explicit SessionState(SessionHeader header) : header_(std::move(header)), progress_(header_.tasks.size()) {}

  /// Throws `InputError` if the record names an unknown task or trial.
  void apply(const Record& record);

  const SessionHeader& header() const { return header_; }
  const std::vector<Task>& tasks() const { return header_.tasks; }
  const std::vector<Trial>& trials() const { return trials_; }
  const TaskProgress& progress(size_t task) const { return progress_[task]; }
  double elapsed_s() const { return elapsed_s_; }
  int next_trial_id() const { return positions_.empty() ? 1 : positions_.rbegin()->first + 1; }

  /// Throws `InputError` if there is no such task.
  size_t task_named(const std::string& name) const;
  const Trial* best_trial(size_t task) const;
  /// The sum over all kernels of the model, once every task has such a figure.
  std::optional<double> total_ms(std::optional<double> TaskProgress::* figure) const;

 private:
  void add(const Trial& trial);
  void add(const Race& race);
  void add(const Round& round);

  SessionHeader header_;
  std::vector<TaskProgress> progress_;
  std::vector<Trial> trials_;
  std::map<int, size_t> positions_;  ///< By trial id.
  double elapsed_s_ = 0;
};

}  // namespace runnel
