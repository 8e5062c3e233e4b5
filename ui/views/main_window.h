#pragma once

#include <QMainWindow>

#include "ui/models/session_controller.h"

class QLabel;
class QMessageBox;
class QProgressBar;
class QStackedWidget;

namespace runnel::ui {

class NewSessionDialog;

/// The commands, the status line, and either the welcome or the session. Its dialogs never block the
/// event loop's caller, so a session keeps updating behind them.
class MainWindow : public QMainWindow {
  Q_OBJECT

 public:
  MainWindow();
  ~MainWindow() override;

  /// Opens a session's folder, or offers a new session for a workload.
  void open_argument(const QString& argument);
  const SessionController& session() const { return session_; }

 private:
  void add_commands();
  void add_theme_menu();
  QWidget* make_welcome();
  void ask_for_new_session();
  void start_new_session();
  void ask_for_session();
  void ask_for_export();
  QMessageBox* show_error(const QString& title, const QString& message);
  void on_failure(const QString& message, bool while_opening);
  void refresh();

  SessionController session_;
  QStackedWidget* pages_;
  NewSessionDialog* dialog_;
  QLabel* summary_;
  QLabel* device_;
  QProgressBar* progress_;
  QAction* new_ = nullptr;
  QAction* open_ = nullptr;
  QAction* start_ = nullptr;
  QAction* pause_ = nullptr;
  QAction* stop_ = nullptr;
  QAction* export_ = nullptr;
  bool from_dialog_ = false;  ///< Whether the session that is opening came from `dialog_`.
};

}  // namespace runnel::ui
