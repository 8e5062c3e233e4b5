#pragma once

#include <QObject>
#include <QTimer>

#include "sessions/background.h"

namespace runnel::ui {

/// The GUI thread's side of a session: it mirrors the engine's state and turns its events into signals.
class SessionController : public QObject {
  Q_OBJECT

 public:
  enum class Phase : uint8_t { Idle, Opening, Running, Paused, Stopping };

  explicit SessionController(QObject* parent = nullptr);

  /// Starts or resumes tuning; without `settings` it only reads the session. The one on show stays
  /// until the new one has opened. Only when idle.
  void open(const SessionRequest& request, const std::optional<TuneSettings>& settings);
  /// Goes on after a pause, or gives the session on show another run with the last settings.
  void resume();
  void pause();
  void stop();

  Phase phase() const { return phase_; }
  bool has_session() const { return !folder_.empty(); }
  const std::filesystem::path& folder() const { return folder_; }
  const SessionState& state() const { return state_; }
  /// Of the current run's budget, from 0 to 1.
  double budget_spent() const;
  QString time_left() const;

 signals:
  void phase_changed();
  void about_to_open();
  void opened();
  /// Brackets a change that adds the given numbers of trials to the tasks.
  void about_to_update(const std::vector<int>& new_trials);
  void updated();
  void finished(runnel::Ending ending);
  void failed(const QString& message, bool while_opening);

 private:
  void poll();
  void adopt(SessionState state);
  void apply(const std::vector<Record>& records);
  void finish(const BackgroundSession::Finished& result);
  void set_phase(Phase phase);

  std::unique_ptr<BackgroundSession> engine_;
  QTimer timer_;
  Phase phase_ = Phase::Idle;
  std::filesystem::path folder_;
  std::filesystem::path opening_folder_;
  SessionState state_;
  TuneSettings settings_;
  size_t earlier_trials_ = 0;
  double earlier_s_ = 0;
};

}  // namespace runnel::ui
