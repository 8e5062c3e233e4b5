#pragma once

#include <QObject>
#include <QProcess>
#include <QTimer>

#include "sessions/tuning/background.h"

namespace runnel::ui {

/// The GUI thread's side of a session: it mirrors the engine's state and turns its events into signals.
class SessionController : public QObject {
  Q_OBJECT

 public:
  /// While `Following`, another process tunes the session. An engine that stands by counts as `Idle`.
  enum class Phase : uint8_t { Idle, Opening, Running, Paused, Stopping, Following, Comparing };

  explicit SessionController(QObject* parent = nullptr);
  ~SessionController() override;

  /// Starts or resumes tuning; without `settings` it only reads the session. The one on show stays
  /// until the new one has opened. Not while tuning.
  void open(const SessionRequest& request, const std::optional<TuneSettings>& settings);
  /// Goes on after a pause, or gives the session on show another run with the last settings.
  void resume();
  void resume_with(const TuneSettings& settings);
  /// Those of the session's last search, if its log has them, with the workers that the user has allowed.
  std::optional<TuneSettings> last_settings() const;
  /// Gives the search its budgets once more.
  void extend();
  /// Answers `consent_needed` with a yes.
  void consent();
  void pause();
  void stop();
  /// To the search, or else to an engine that then stands by for more.
  void send(const ManualRequest& request);
  /// Makes a task ready, so that the request which follows is quick.
  void expect_request(const std::string& task);

  /// Races the workload against the ONNX Runtime of `python`, in a `runnel compare` that keeps the result in
  /// the session. A run is stopped first.
  void compare(const QString& python);

  Phase phase() const { return phase_; }
  bool is_tuning() const { return phase_ == Phase::Comparing || (phase_ != Phase::Idle && run_.has_value()); }
  bool can_compare() const {
    return has_session() && !state_.header().predict_only &&
           (phase_ == Phase::Idle || phase_ == Phase::Running || phase_ == Phase::Paused);
  }
  bool takes_requests() const {
    return has_session() && (phase_ == Phase::Idle || phase_ == Phase::Running || phase_ == Phase::Paused ||
                             (phase_ == Phase::Opening && is_serving()));
  }
  /// Whether a request would neither have to ask the user, nor fail as the last one did.
  bool serves_unasked() const {
    return takes_requests() && (engine_ || (!needs_consent() && refusal_.isEmpty()));
  }
  bool has_open_requests() const { return has_open_requests_; }
  bool is_searching() const { return phase_ != Phase::Idle && run_ && !is_serving(); }
  bool can_extend() const { return is_searching() && phase_ != Phase::Stopping && run_->has_budget(); }
  /// Why the last request could not be served here, such as for lack of the session's device.
  const QString& refusal() const { return refusal_; }
  bool has_session() const { return !folder_.empty(); }
  const std::filesystem::path& folder() const { return folder_; }
  const SessionState& state() const { return state_; }
  /// Of the current run's budget, from 0 to 1.
  double budget_spent() const;
  /// The time left, or what goes on instead.
  QString activity() const;

 signals:
  void phase_changed();
  /// Another session is on show.
  void opened();
  /// The one on show has more records.
  void updated();
  void finished(runnel::Ending ending);
  void failed(const QString& message, bool while_opening);
  /// Going on would run these commands, which come from the session's file and not from the user.
  void consent_needed(const QStringList& commands);
  /// The log does not say how the session was tuned, so `resume` needs them from the user.
  void settings_needed();
  void noticed(const QString& text);
  void comparison_failed(const QString& message);

 private:
  /// Asks first if the session's workers need consent.
  void run_again(TuneSettings settings);
  void start(TuneSettings settings);
  void run_requests(const std::vector<ManualRequest>& requests);
  bool is_serving() const { return engine_ && run_ && run_->stands_by; }
  bool needs_consent() const { return workers_.empty() && !state_.header().workers.empty(); }
  TuneSettings budget() const { return run_.value().extended(engine_ ? engine_->control().extensions() : 0); }
  /// Ends an engine that only stands by, and so lets go of the session's log.
  void dismiss();
  void finish_comparison();
  void poll();
  void adopt(BackgroundSession::Opened found);
  void finish(const BackgroundSession::Finished& result);
  void set_phase(Phase phase);

  std::unique_ptr<BackgroundSession> engine_;
  QTimer timer_;
  QTimer dismissal_;
  bool has_open_requests_ = false;
  QString refusal_;
  std::optional<QString> python_;  ///< For a comparison that waits for the run to stop.
  QProcess comparison_;
  Phase phase_ = Phase::Idle;
  std::filesystem::path folder_;
  std::filesystem::path opening_folder_;
  SessionState state_;
  std::vector<std::string> workers_;  ///< Those that the user has typed or allowed for the session on show.
  std::optional<TuneSettings> run_;   ///< Of the engine's present run.
  std::optional<TuneSettings> awaiting_consent_;
  size_t earlier_trials_ = 0;
  double earlier_s_ = 0;
};

}  // namespace runnel::ui
