#pragma once

#include <QWidget>

class QActionGroup;
class QLabel;
class QStackedWidget;
class QToolBar;

namespace runnel::ui {

class Workspace;

/// The workspaces, and the bar at the side that chooses among them.
class WorkspaceStack : public QWidget {
 public:
  WorkspaceStack();

  /// Gives the action that shows it. Both are named `name`.
  QAction* add_workspace(const char* name, const QKeySequence& keys, const QString& title, const QString& tip,
                         Workspace* workspace);
  /// Shows the workspace or the panel of that name.
  void go_to(const QString& name);
  /// Above every workspace. An empty one is hidden.
  void show_warning(const QString& text);
  QString current_name() const;
  Workspace* current() const;

 private:
  QToolBar* bar_;
  QActionGroup* choices_;
  QStackedWidget* stack_;
  QLabel* warning_;
};

}  // namespace runnel::ui
