#pragma once

#include <QMainWindow>

#include "ui/models/selection.h"

class QLabel;
class QProgressBar;

namespace runnel::ui {

class ExportMenu;
class ManualWindow;
class NewSessionDialog;
class SteeringMenu;
class WorkspaceStack;

/// The commands, the workspaces and the status line. Its dialogs never block the event loop's caller, so a
/// session keeps updating behind them.
class MainWindow : public QMainWindow {
  Q_OBJECT

 public:
  MainWindow();
  ~MainWindow() override;

  /// Opens a session's folder or log, or offers a new session for a workload.
  void open_argument(const QString& argument);
  Selection& selection() { return selection_; }
  const SessionController& session() const { return selection_.session(); }
  /// Whether something on show is still being worked out.
  bool busy() const;

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void add_commands();
  void add_workspaces(QMenu& menu);
  void add_view_menu();
  void add_help_menu();
  void add_status_line();
  NewSessionDialog& dialog();
  void ask_for_new_session();
  void start_new_session();
  void ask_to_resume();
  void ask_for_consent(const QStringList& commands);
  void on_opened();
  void on_failure(const QString& message, bool while_opening);
  void show_warnings();
  void refresh();

  Selection selection_;

  WorkspaceStack* workspaces_;
  ExportMenu* exports_;
  SteeringMenu* steering_;
  NewSessionDialog* dialog_ = nullptr;
  ManualWindow* manual_ = nullptr;
  QLabel* summary_;
  QLabel* device_;
  QProgressBar* progress_;
  QAction* new_ = nullptr;
  QAction* open_ = nullptr;
  QAction* reload_ = nullptr;
  QAction* start_ = nullptr;
  QAction* resume_with_ = nullptr;
  QAction* pause_ = nullptr;
  QAction* stop_ = nullptr;
  bool from_dialog_ = false;  ///< Whether the session that is opening came from `dialog_`.
  bool closing_ = false;      ///< Whether the window goes once the run has stopped.
};

}  // namespace runnel::ui
