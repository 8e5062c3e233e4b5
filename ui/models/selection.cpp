#include "ui/models/selection.h"

#include <algorithm>

#include "sessions/analysis/model_figures.h"
#include "sessions/analysis/ranges.h"
#include "sessions/log/resolution.h"
#include "ui/models/text.h"

namespace runnel::ui {

Selection::Selection() {
  connect(&session_, &SessionController::opened, this, &Selection::on_opened);
  connect(&session_, &SessionController::updated, this, [this] {
    read_model();
    settle(kRecords);
  });
  connect(&session_, &SessionController::phase_changed, this, [this] {
    read_model();
    emit changed(kPhase);
  });
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
    fault_ = message;
    emit changed(kSubject);
  });
}

// A search refits its model in every round, and the panels would do nothing but catch up.
void Selection::read_model() {
  constexpr double kSecondsBetweenReads = 5;
  if (!session_.has_session() || model_changes_ == state().model_changes()) return;
  if (predictor_ && session_.phase() != SessionController::Phase::Idle &&
      since_model_read_.seconds() < kSecondsBetweenReads)
    return;
  model_changes_ = state().model_changes();
  since_model_read_ = {};
  model_reader_.start(
      [folder = session_.folder(), change = state().model()] {
        return std::make_shared<const SessionModel>(read_session_model(folder, change));
      },
      [this](std::shared_ptr<const SessionModel> predictor) {
        predictor_ = std::move(predictor);
        if (subject_) subject_->predictor = predictor_;
        settle(subject_ ? kModel : kSubject);
      });
}

std::optional<RooflinePoint> Selection::roofline_point(size_t task) const {
  return task < work_.size() ? runnel::roofline_point(state(), task, work_[task]) : std::nullopt;
}

void Selection::on_opened() {
  const std::vector<Task>& tasks = state().tasks();
  sizes_ = usual_sizes(state().header());
  predictor_.reset();
  drafts_.clear();
  model_changes_ = SIZE_MAX;
  read_model();
  work_.clear();
  work_counter_.start(
      [tasks, target = state().header().target] {
        std::vector<TaskWork> work(tasks.size());
        std::ranges::transform(tasks, work.begin(), [&](const Task& task) { return work_of(task, target); });
        return work;
      },
      [this](std::vector<TaskWork> work) {
        work_ = std::move(work);
        emit changed(kRecords);
      });
  const std::vector<TaskFigures> figures =
      task_figures(state(), nearest_timed_sizes(state().header(), sizes_));
  const auto weight_of = [&](size_t task) {
    return std::pair(figures[task].share, tasks[task].flops * tasks[task].count);
  };
  set_task(std::ranges::max(state().current_tasks(), {}, weight_of), kEverything);
}

void Selection::select_task(size_t task) {
  if (task != task_) set_task(task, kTask | kTrial | kSubject | kLoop | kBaseline);
}

void Selection::set_task(size_t task, Changes changes) {
  // Nothing is lost with a draft that the user has never changed.
  std::erase_if(drafts_, [](const auto& entry) {
    const Draft& draft = entry.second;
    return draft.is_attached() && !draft.can_step(-1) && draft.locked.empty();
  });
  task_ = task;
  trial_ = baseline_ = std::nullopt;
  follows_best_ = own_draft().is_attached();
  loop_.clear();
  fault_.clear();
  space_.reset();
  jobs_.start(
      [own = state().tasks()[task], target = state().header().target] {
        return std::make_shared<const SearchSpace>(space_of(own, target));
      },
      [this](std::shared_ptr<const SearchSpace> space) {
        space_ = std::move(space);
        settle(kSubject);
      });
  settle(changes);
}

void Selection::settle(Changes changes) {
  const TaskProgress& own = progress();
  const std::optional<size_t> best = own.best || own.trials.empty() ? own.best : own.trials.front();
  if ((follows_best_ || !trial_) && trial_ != best) {
    trial_ = best;
    changes |= kTrial | kSubject;
  }
  if (changes.testFlag(kSubject)) {
    changes |= kDraft;
    subject_ = trial_ ? subject_of(*trial_) : std::nullopt;
  }
  emit changed(changes | settle_draft(changes));
}

Changes Selection::settle_draft(Changes changes) {
  if (!subject_) {
    draft_.reset();
    draft_trial_.reset();
    return {};
  }
  Draft& draft = own_draft();
  draft.follow(*subject_);
  if (changes.testAnyFlags(kDraft | kModel)) {
    draft_ = draft.subject();
    draft_->predictor = predictor_;
    draft_->sizes = sizes_;
    verdict_ = verdict_on(*draft_);
    if (!draft_->knob_named(knob_) && !draft_->knobs().empty()) knob_ = draft_->knobs().front().name;
  }
  const Trial* timed = draft.is_attached() ? &state().trials()[trial_.value()]
                                           : latest_trial_of(state(), task_.value(), draft_->named());
  // The best may have a later twin, which timed it again and did not replace it.
  if (const Trial* best = state().best_trial(*task_);
      !draft.is_attached() && !remeasures_ && best != nullptr && draft_->was_timed_in(*best))
    timed = best;
  draft_trial_.reset();
  if (timed != nullptr && draft_->was_timed_in(*timed)) draft_trial_ = timed - state().trials().data();
  if (!draft_trial_ || draft_trial_ == trial_ || draft.is_previewing()) return {};
  trial_ = draft_trial_;
  subject_ = subject_of(*trial_);
  return kTrial | kSubject;
}

void Selection::preview_draft(const Schedule& schedule) {
  own_draft().preview(schedule);
  follows_best_ = remeasures_ = false;
  settle(kDraft);
}

// A stored sketch that today's rules do not make can be shown, but only one of today's can be timed.
Schedule Selection::of_today(const Schedule& schedule) const {
  if (schedule.sketch < space_->sketch_count()) return schedule;
  const SearchSpace& own = *draft().space;
  return space_->adapt(own[schedule.sketch].sketch().name, own.named_knobs(schedule))
      .value_or(space_->default_schedule());
}

void Selection::commit_draft(const Schedule& schedule) {
  own_draft().commit(of_today(schedule));
  follows_best_ = remeasures_ = false;
  settle(kDraft);
  if (!draft_trial_ && verdict_.problems.empty() && session_.serves_unasked()) measure_draft();
}

void Selection::step_draft(int steps) {
  own_draft().step(steps);
  follows_best_ = remeasures_ = false;
  settle(kDraft);
}

void Selection::lock_knob(const std::string& name, bool is_locked) {
  if (is_locked) {
    own_draft().locked.insert(name);
  } else {
    own_draft().locked.erase(name);
  }
  emit changed(kKnob);
}

void Selection::measure_draft() {
  own_draft().commit(of_today(draft().schedule));
  follows_best_ = false;
  remeasures_ = true;
  settle(kDraft);
  session_.send({state().tasks()[task_.value()].name, {draft().named()}});
}

std::optional<Subject> Selection::subject_of(size_t position) const {
  if (!space_ || !predictor_) return {};
  Subject subject = runnel::subject_of(state(), state().trials()[position], predictor_, space_);
  subject.sizes = sizes_;
  return subject;
}

QString Selection::why_no_subject() const {
  if (!fault_.isEmpty()) return fault_;
  if (!trial_) return tr("This task has no trial yet. Its schedule shows here once it has one.");
  return tr("Working out the task's loop nests…");
}

QString Selection::fate_text() const {
  if (!subject_ || subject_->why_adapted.empty()) return {};
  return tr("Its schedule is adapted: %1.").arg(qt(subject_->why_adapted));
}

void Selection::select_trial(size_t position) {
  if (position == trial_ && own_draft().is_attached()) return;
  own_draft().attach();
  trial_ = position;
  follows_best_ = false;
  settle(kTrial | kSubject);
}

void Selection::step_trial(int steps) {
  if (!trial_) return;
  const std::vector<size_t>& trials = progress().trials;
  const ptrdiff_t row = std::ranges::lower_bound(trials, *trial_) - trials.begin() + steps;
  select_trial(trials[static_cast<size_t>(std::clamp<ptrdiff_t>(row, 0, std::ssize(trials) - 1))]);
}

void Selection::follow_best(bool follows) {
  follows_best_ = follows;
  if (!task_) return;
  const bool leaves_draft = follows && !own_draft().is_attached();
  if (follows) own_draft().attach();
  settle(leaves_draft ? kTrial | kSubject : Changes(kTrial));
}

void Selection::select_knob(const std::string& name) {
  if (std::exchange(knob_, name) != name) emit changed(kKnob);
}

void Selection::select_loop(const std::string& key, const std::set<std::string>& knobs) {
  loop_ = key;
  if (!knobs.empty() && !knobs.contains(knob_)) knob_ = *knobs.begin();
  emit changed(kLoop | kKnob);
}

void Selection::select_size(const std::string& name, int64_t value) {
  if (std::exchange(sizes_.at(name), value) == value) return;
  if (subject_) subject_->sizes = draft_.value().sizes = sizes_;
  emit changed(kSize);
}

void Selection::keep_baseline() {
  baseline_ = trial_;
  emit changed(kBaseline);
}

}  // namespace runnel::ui
