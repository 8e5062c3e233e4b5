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
constexpr int kPromptMilliseconds = 15;

SessionController::SessionController(QObject* parent) : QObject(parent) {
  connect(&timer_, &QTimer::timeout, this, &SessionController::poll);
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
  awaiting_consent_.reset();
  run_ = settings;
  opening_folder_ = request.folder;
  engine_ = std::make_unique<BackgroundSession>(request, settings);
  set_phase(Phase::Opening);
}

void SessionController::run_again(TuneSettings settings) {
  if (!settings.workers.empty() || state_.header().workers.empty()) return open({folder_}, settings);
  settings.workers = state_.header().workers;
  QStringList commands;
  for (const std::string& command : settings.workers) commands << qt(printable(command)).replace('\n', "\\n");
  awaiting_consent_ = std::move(settings);
  emit consent_needed(commands);
}

void SessionController::consent() {
  const std::optional<TuneSettings> settings = std::exchange(awaiting_consent_, std::nullopt);
  if (!settings) return;
  settings_.workers = settings->workers;
  open({folder_}, settings);
}

void SessionController::resume() {
  if (phase_ == Phase::Idle && has_session()) return run_again(settings_);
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
  engine_ ? engine_->control().stop() : comparison_.kill();
  set_phase(Phase::Stopping);
}

void SessionController::send(const ManualRequest& request) {
  ensure(takes_requests(), "the session takes no manual request now");
  if (phase_ == Phase::Idle) return run_requests({request});
  engine_->control().send(request);
}

void SessionController::run_requests(std::vector<ManualRequest> requests) {
  TuneSettings settings = {.seed = settings_.seed,
                           .number = settings_.number,
                           .repeat = settings_.repeat,
                           .timeout_s = settings_.timeout_s,
                           .weights = settings_.weights,
                           .workers = settings_.workers,
                           .launch_timeout_s = settings_.launch_timeout_s,
                           .build_timeout_s = settings_.build_timeout_s,
                           .manual_requests = std::move(requests)};
  run_again(std::move(settings));
}

double SessionController::budget_spent() const {
  if (!is_searching() || phase_ == Phase::Opening) return 0;
  return runnel::budget_spent(*run_, state_.trials().size() - earlier_trials_,
                              state_.elapsed_s() - earlier_s_);
}

QString SessionController::activity() const {
  switch (phase_) {
    case Phase::Idle: return tr("not running");
    case Phase::Opening: return run_ && !run_->workers.empty() ? tr("starting the workers") : tr("opening");
    case Phase::Paused: return tr("paused");
    case Phase::Stopping: return tr("stopping");
    case Phase::Following: return tr("following another process");
    case Phase::Comparing: return tr("racing ONNX Runtime");
    case Phase::Running: break;
  }
  if (!is_searching()) return tr("trying your schedules");
  return qt(time_left_text(*run_, state_.trials().size() - earlier_trials_, state_.elapsed_s() - earlier_s_));
}

void SessionController::poll() {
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
  if (result) finish(*result);
}

void SessionController::adopt(BackgroundSession::Opened found) {
  const std::vector<Trial>& known = state_.trials();
  const std::vector<Trial>& fresh = found.state.trials();
  const bool continues = opening_folder_ == folder_ && found.state.header().holds(state_.tasks()) &&
                         fresh.size() >= known.size() &&
                         (known.empty() || fresh[known.size() - 1].elapsed_s == known.back().elapsed_s);
  state_ = std::move(found.state);
  folder_ = std::exchange(opening_folder_, {});
  earlier_trials_ = state_.trials().size();
  earlier_s_ = state_.elapsed_s();
  if (!continues) settings_ = {};
  if (is_searching()) settings_ = *run_;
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
  engine_.reset();
  const bool while_opening = !std::exchange(opening_folder_, {}).empty();
  set_phase(Phase::Idle);
  const std::optional<QString> python = std::exchange(python_, std::nullopt);
  if (!result.error.empty()) {
    emit failed(qt(result.error), while_opening);
  } else if (python) {
    compare(*python);
  } else if (!late.empty() && result.ending != Ending::Stopped) {
    run_requests(std::move(late));
  } else {
    emit finished(result.ending);
  }
}

void SessionController::set_phase(Phase phase) {
  phase_ = phase;
  const bool gathers = phase == Phase::Following || (phase == Phase::Running && is_searching());
  timer_.start(gathers || phase == Phase::Paused ? kGatheringMilliseconds : kPromptMilliseconds);
  if (!engine_) timer_.stop();
  emit phase_changed();
}

}  // namespace runnel::ui
