#include "ui/models/session_controller.h"

#include <QJsonDocument>
#include <QJsonValue>
#include <utility>

#include "engine/support/error.h"
#include "engine/support/text.h"
#include "sessions/exports/apply.h"
#include "ui/models/text.h"

namespace runnel::ui {

/// Each repaint takes a core from the kernel that is being timed, so news is gathered up.
constexpr int kGatheringMilliseconds = 500;
/// While the user waits for an answer.
constexpr int kPromptMilliseconds = 10;
/// An engine that stands by keeps other processes from tuning the session, so it does not wait for long.
constexpr int kStandbyMilliseconds = 60'000;

SessionController::SessionController(QObject* parent) : QObject(parent) {
  connect(&timer_, &QTimer::timeout, this, &SessionController::poll);
  dismissal_.setSingleShot(true);
  connect(&dismissal_, &QTimer::timeout, this, &SessionController::dismiss);
  // A program that cannot start never finishes, but it does come back to this state.
  connect(
      &comparison_, &QProcess::stateChanged, this,
      [this](QProcess::ProcessState state) {
        if (state == QProcess::NotRunning) finish_comparison();
      },
      Qt::QueuedConnection);
}

SessionController::~SessionController() {
  comparison_.kill();
  comparison_.waitForFinished();
}

void SessionController::compare(const QString& python) {
  ensure(can_compare(), "the session cannot be compared now");
  if (phase_ != Phase::Idle) {
    python_ = python;
    return stop();
  }
  dismiss();
  try {
    comparison_.start(qt(beside_executable("runnel")),
                      {"--for-window", "compare", "--json", "--session=" + qt(folder_), "--python=" + python,
                       "--", qt(workload_of(state_.header()).text)});
  } catch (const InputError& error) {
    emit comparison_failed(error.what());
    return;
  }
  run_.reset();
  set_phase(Phase::Comparing);
}

void SessionController::finish_comparison() {
  const bool was_stopped = phase_ == Phase::Stopping;
  const bool is_kept = QJsonDocument::fromJson(comparison_.readAllStandardOutput())["kept"].toBool();
  const QString errors = QString::fromUtf8(comparison_.readAllStandardError()).trimmed();
  set_phase(Phase::Idle);
  if (is_kept) return open({folder_}, std::nullopt);
  if (!was_stopped)
    emit comparison_failed(errors.isEmpty() ? comparison_.errorString() : errors.section("runnel: ", -1));
}

void SessionController::open(const SessionRequest& request, const std::optional<TuneSettings>& settings) {
  ensure(!is_tuning(), "one session runs at a time");
  dismiss();
  refusal_.clear();
  awaiting_consent_.reset();
  run_ = settings;
  opening_folder_ = request.folder;
  engine_ = std::make_unique<BackgroundSession>(request, settings);
  set_phase(Phase::Opening);
}

void SessionController::dismiss() {
  if (phase_ != Phase::Idle || !engine_) return;
  engine_.reset();
  set_phase(Phase::Idle);
}

// The requests are sent from here, so that they count as open before the engine's thread has started.
void SessionController::start(TuneSettings settings) {
  const std::vector<ManualRequest> requests = settings.manual_requests;
  if (!requests.empty()) {
    settings.stands_by = true;
    settings.manual_requests.clear();
  }
  open({folder_}, settings);
  for (const ManualRequest& request : requests) send(request);
}

std::optional<TuneSettings> SessionController::last_settings() const {
  std::optional<TuneSettings> settings = runnel::last_settings(state_);
  if (settings) settings->workers = workers_;
  return settings;
}

void SessionController::resume_with(const TuneSettings& settings) {
  if (phase_ == Phase::Idle && has_session()) run_again(settings);
}

void SessionController::extend() {
  if (!can_extend()) return;
  engine_->control().extend();
  emit phase_changed();
}

void SessionController::run_again(TuneSettings settings) {
  if (settings.workers.empty()) settings.workers = workers_;
  if (!settings.workers.empty() || !needs_consent()) return start(settings);
  settings.workers = state_.header().workers;
  QStringList commands;
  for (const std::string& command : settings.workers) commands << qt(printable(command)).replace('\n', "\\n");
  awaiting_consent_ = std::move(settings);
  emit consent_needed(commands);
}

void SessionController::consent() {
  const std::optional<TuneSettings> settings = std::exchange(awaiting_consent_, std::nullopt);
  if (!settings) return;
  workers_ = settings->workers;
  start(*settings);
}

void SessionController::resume() {
  if (phase_ == Phase::Idle && has_session()) {
    const std::optional<TuneSettings> settings = last_settings();
    return settings ? run_again(*settings) : emit settings_needed();
  }
  if (phase_ != Phase::Paused) return;
  engine_->control().set_paused(false);
  set_phase(Phase::Running);
}

void SessionController::pause() {
  if (phase_ != Phase::Running || !is_searching()) return;
  engine_->control().set_paused(true);
  set_phase(Phase::Paused);
}

void SessionController::stop() {
  if (phase_ == Phase::Idle) return;
  engine_ ? engine_->control().stop() : comparison_.kill();
  set_phase(Phase::Stopping);
}

void SessionController::send(const ManualRequest& request) {
  ensure(takes_requests(), "the session takes no manual request now");
  if (!engine_) return run_requests({request});
  engine_->control().send(request);
  has_open_requests_ = true;
  set_phase(phase_ == Phase::Idle ? Phase::Running : phase_);
}

void SessionController::expect_request(const std::string& task) {
  if (phase_ == Phase::Idle && serves_unasked()) send({task});
}

void SessionController::run_requests(const std::vector<ManualRequest>& requests) {
  run_again(serving(last_settings().value_or(TuneSettings{}), requests));
}

double SessionController::budget_spent() const {
  if (!is_searching() || phase_ == Phase::Opening) return 0;
  return runnel::budget_spent(budget(), state_.trials().size() - earlier_trials_,
                              state_.elapsed_s() - earlier_s_);
}

QString SessionController::activity() const {
  switch (phase_) {
    case Phase::Idle: return tr("not running");
    case Phase::Opening:
      if (run_ && !run_->samples.empty()) return tr("judging the tolerance");
      return run_ && !run_->workers.empty() ? tr("starting the workers") : tr("opening");
    case Phase::Paused: return tr("paused");
    case Phase::Stopping: return tr("stopping");
    case Phase::Following: return tr("following another process");
    case Phase::Comparing: return tr("racing ONNX Runtime");
    case Phase::Running: break;
  }
  if (!is_searching()) return tr("trying your schedules");
  return qt(
      time_left_text(budget(), state_.trials().size() - earlier_trials_, state_.elapsed_s() - earlier_s_));
}

void SessionController::poll() {
  // Asked first, so that the events hold all that the requests gave.
  const bool is_served = has_open_requests_ && !engine_->control().has_open_requests();
  bool has_news = false;
  std::optional<BackgroundSession::Finished> result;
  for (BackgroundSession::Event& event : engine_->take_events()) {
    if (auto* found = std::get_if<BackgroundSession::Opened>(&event)) adopt(std::move(*found));
    if (auto* last = std::get_if<BackgroundSession::Finished>(&event)) result = *last;
    if (auto* record = std::get_if<Record>(&event)) {
      if (const auto* notice = std::get_if<Notice>(record)) emit noticed(qt(notice->text));
      const bool has_other_tasks = std::holds_alternative<Renewal>(*record);
      state_.apply(std::move(*record));
      if (has_other_tasks) emit opened();
      has_news = true;
    }
  }
  if (has_news) emit updated();
  if (result) return finish(*result);
  if (!is_served || engine_->control().has_open_requests()) return;
  has_open_requests_ = false;
  set_phase(is_serving() && phase_ != Phase::Stopping ? Phase::Idle : phase_);
}

void SessionController::adopt(BackgroundSession::Opened found) {
  const std::vector<Trial>& known = state_.trials();
  const std::vector<Trial>& fresh = found.state.trials();
  const bool continues =
      opening_folder_ == folder_ && found.state.header().holds(state_.tasks()) &&
      std::ranges::equal(found.state.tasks(), state_.tasks(), {}, &Task::count, &Task::count) &&
      fresh.size() >= known.size() &&
      (known.empty() || fresh[known.size() - 1].elapsed_s == known.back().elapsed_s);
  state_ = std::move(found.state);
  folder_ = std::exchange(opening_folder_, {});
  earlier_trials_ = state_.trials().size();
  earlier_s_ = state_.elapsed_s();
  if (!continues) workers_.clear();
  if (run_) workers_ = run_->workers;
  if (continues) {
    emit updated();
  } else {
    emit opened();
  }
  if (phase_ == Phase::Opening && (run_ || found.follows))
    set_phase(run_ ? Phase::Running : Phase::Following);
}

void SessionController::finish(const BackgroundSession::Finished& result) {
  std::vector<ManualRequest> late = engine_->control().take_requests();
  const bool was_serving = is_serving();
  engine_.reset();
  has_open_requests_ = false;
  const bool while_opening = !std::exchange(opening_folder_, {}).empty();
  if (was_serving) refusal_ = qt(result.error);
  set_phase(Phase::Idle);
  const std::optional<QString> python = std::exchange(python_, std::nullopt);
  if (!result.error.empty()) {
    // A drag must not raise a dialog under the pointer.
    if (!was_serving) emit failed(qt(result.error), while_opening);
  } else if (python) {
    compare(*python);
  } else if (!late.empty() && result.ending != Ending::Stopped) {
    run_requests(late);
  } else {
    emit finished(result.ending);
  }
}

void SessionController::set_phase(Phase phase) {
  phase_ = phase;
  const bool gathers = phase == Phase::Following || (phase == Phase::Running && is_searching());
  const bool can_wait = (gathers || phase == Phase::Paused) && !has_open_requests_;
  timer_.start(can_wait ? kGatheringMilliseconds : kPromptMilliseconds);
  if (!engine_ || phase == Phase::Idle) timer_.stop();
  if (engine_ && phase == Phase::Idle) dismissal_.start(kStandbyMilliseconds);
  emit phase_changed();
}

}  // namespace runnel::ui
