#pragma once

#include "sessions/analysis/roofline.h"
#include "sessions/analysis/verdict.h"
#include "ui/models/draft.h"
#include "ui/models/jobs.h"
#include "ui/models/session_controller.h"

namespace runnel::ui {

enum Change : uint16_t {
  kSession = 1,
  kRecords = 2,
  kPhase = 4,
  kTask = 8,
  kTrial = 16,
  kSubject = 32,
  kKnob = 64,
  kLoop = 128,
  kBaseline = 256,
  kModel = 512,   ///< The subject has the same schedule, and another cost model.
  kSize = 1024,   ///< It has the same schedule, at other sizes.
  kDraft = 2048,  ///< The draft is another, or has other knobs.
  kEverything = 4095
};
using Changes = QFlags<Change>;

/// The session, and the one selection that drives every view: a task, a trial of it, a loop and a knob. A
/// trial is named by its position in the session's trials.
class Selection : public QObject {
  Q_OBJECT

 public:
  Selection();

  SessionController& session() { return session_; }
  const SessionController& session() const { return session_; }
  const SessionState& state() const { return session_.state(); }

  std::optional<size_t> task() const { return task_; }
  /// Of the selected task.
  const TaskProgress& progress() const { return state().progress(task_.value()); }
  std::optional<size_t> trial() const { return trial_; }
  bool follows_best() const { return follows_best_; }
  const std::string& knob() const { return knob_; }
  const std::string& loop() const { return loop_; }
  /// Of the workload's named sizes, at which every panel shows it.
  const SizeValues& sizes() const { return sizes_; }
  /// A trial of the task that is kept for comparing.
  std::optional<size_t> baseline() const { return baseline_; }

  /// The selected trial's schedule, once the task's space is worked out.
  const std::optional<Subject>& subject() const { return subject_; }
  /// What the Workbench shows: the subject, as the user has changed it. There is one whenever there is a
  /// subject. Its knobs are in range, but it may break a limit.
  const Subject& draft() const { return draft_.value(); }
  const Verdict& verdict() const { return verdict_; }
  /// The trial that timed the draft, if there is one. Once the user lets go of a knob, it is the selected
  /// one.
  std::optional<size_t> draft_trial() const { return draft_trial_; }
  bool is_previewing() const { return drafts_.at(task_.value()).is_previewing(); }
  bool can_step_draft(int steps) const { return drafts_.at(task_.value()).can_step(steps); }
  const std::set<std::string>& locked_knobs() const { return drafts_.at(task_.value()).locked; }
  bool busy() const { return jobs_.busy() || model_reader_.busy() || work_counter_.busy(); }
  /// Nothing until the tasks' work is counted, or while the task has no best.
  std::optional<RooflinePoint> roofline_point(size_t task) const;
  /// Why there is none, for the user.
  QString why_no_subject() const;
  /// Empty if today's rules make the selected trial's loops.
  QString fate_text() const;
  /// Another trial of the task. Gives nothing before `subject` does.
  std::optional<Subject> subject_of(size_t position) const;

  /// Also follows its best, unless the user has left a draft there.
  void select_task(size_t task);
  void select_trial(size_t position);
  /// Moves among the task's trials, and stops at the ends.
  void step_trial(int steps);
  void follow_best(bool follows);
  void select_knob(const std::string& name);
  void select_loop(const std::string& key, const std::set<std::string>& knobs);
  void select_size(const std::string& name, int64_t value);
  void keep_baseline();

  /// A step of a drag or a descent. The schedule is of the draft's space, and its knobs are in range.
  void preview_draft(const Schedule& schedule);
  /// The same as a step of its history. A legal one that no trial has timed is timed at once.
  void commit_draft(const Schedule& schedule);
  void step_draft(int steps);
  void lock_knob(const std::string& name, bool is_locked);
  void measure_draft();

 signals:
  void changed(runnel::ui::Changes changes);
  /// One panel leads to another, or to a workspace.
  void panel_wanted(const QString& name);

 private:
  void on_opened();
  void read_model();
  void set_task(size_t task, Changes changes);
  /// Brings the trial and the subject into line, and announces all that changed.
  void settle(Changes changes);
  Changes settle_draft(Changes changes);
  Schedule of_today(const Schedule& schedule) const;
  Draft& own_draft() { return drafts_[task_.value()]; }

  SessionController session_;
  std::optional<size_t> task_;
  std::optional<size_t> trial_;
  std::optional<size_t> baseline_;
  bool follows_best_ = true;
  std::string knob_;
  std::string loop_;
  SizeValues sizes_;
  std::shared_ptr<const SearchSpace> space_;
  std::optional<Subject> subject_;
  std::map<size_t, Draft> drafts_;  ///< By task.
  std::optional<Subject> draft_;    ///< The task's, with the present model and sizes.
  Verdict verdict_;
  std::optional<size_t> draft_trial_;
  bool remeasures_ = false;  ///< The user has asked for a new trial of the draft.
  QString fault_;
  std::shared_ptr<const SessionModel> predictor_;  ///< Null until it is read.
  size_t model_changes_ = 0;                       ///< Of the session, when it was last read.
  Stopwatch since_model_read_;
  std::vector<TaskWork> work_;
  Jobs jobs_;
  Jobs model_reader_;
  Jobs work_counter_;
};

}  // namespace runnel::ui

// Inside the namespace, these would hide Qt's operators for key combinations.
Q_DECLARE_OPERATORS_FOR_FLAGS(runnel::ui::Changes)
