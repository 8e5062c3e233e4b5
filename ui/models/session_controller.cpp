#include "ui/models/session_controller.h"

#include <utility>

#include "engine/support/error.h"
#include "sessions/wording.h"

namespace runnel::ui {

/// Each repaint takes a core from the kernel that is being timed, so news is gathered up.
constexpr int kPollMilliseconds = 250;

SessionController::SessionController(QObject* parent) : QObject(parent) {
  timer_.setInterval(kPollMilliseconds);
  connect(&timer_, &QTimer::timeout, this, &SessionController::poll);
}

void SessionController::open(const SessionRequest& request, const std::optional<TuneSettings>& settings) {
  ensure(phase_ == Phase::Idle, "one session runs at a time");
  if (settings) settings_ = *settings;
  opening_folder_ = request.folder;
  engine_ = std::make_unique<BackgroundSession>(request, settings);
  timer_.start();
  set_phase(Phase::Opening);
}

void SessionController::resume() {
  if (phase_ == Phase::Idle && has_session()) return open({folder_}, settings_);
  if (phase_ != Phase::Paused) return;
  engine_->control().set_paused(false);
  set_phase(Phase::Running);
}

void SessionController::pause() {
  if (phase_ != Phase::Running) return;
  engine_->control().set_paused(true);
  set_phase(Phase::Paused);
}

void SessionController::stop() {
  if (phase_ == Phase::Idle) return;
  engine_->control().stop();
  set_phase(Phase::Stopping);
}

double SessionController::budget_spent() const {
  return runnel::budget_spent(settings_, state_.trials().size() - earlier_trials_,
                              state_.elapsed_s() - earlier_s_);
}

QString SessionController::time_left() const {
  return QString::fromStdString(
      time_left_text(settings_, state_.trials().size() - earlier_trials_, state_.elapsed_s() - earlier_s_));
}

void SessionController::poll() {
  std::vector<Record> records;
  std::optional<BackgroundSession::Finished> result;
  for (BackgroundSession::Event& event : engine_->take_events()) {
    if (auto* found = std::get_if<BackgroundSession::Opened>(&event)) adopt(std::move(found->state));
    if (auto* record = std::get_if<Record>(&event)) records.push_back(std::move(*record));
    if (auto* last = std::get_if<BackgroundSession::Finished>(&event)) result = *last;
  }
  if (!records.empty()) apply(records);
  if (result) finish(*result);
}

void SessionController::adopt(SessionState state) {
  emit about_to_open();
  state_ = std::move(state);
  folder_ = std::exchange(opening_folder_, {});
  earlier_trials_ = state_.trials().size();
  earlier_s_ = state_.elapsed_s();
  emit opened();
  if (phase_ == Phase::Opening) set_phase(Phase::Running);
}

void SessionController::apply(const std::vector<Record>& records) {
  std::vector<int> new_trials(state_.tasks().size());
  for (const Record& record : records) {
    if (const auto* trial = std::get_if<Trial>(&record)) ++new_trials[state_.task_named(trial->task)];
  }
  emit about_to_update(new_trials);
  for (const Record& record : records) state_.apply(record);
  emit updated();
}

void SessionController::finish(const BackgroundSession::Finished& result) {
  timer_.stop();
  engine_.reset();
  set_phase(Phase::Idle);
  if (result.error.empty()) {
    emit finished(result.ending);
  } else {
    emit failed(QString::fromStdString(result.error), !opening_folder_.empty() || !has_session());
  }
}

void SessionController::set_phase(Phase phase) {
  phase_ = phase;
  emit phase_changed();
}

}  // namespace runnel::ui
