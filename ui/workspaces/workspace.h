#pragma once

#include <QMainWindow>

#include "ui/widgets/steering_menu.h"
#include "ui/workspaces/panel.h"

namespace runnel::ui {

/// Panels in docks, which the user can move, resize and float. Where they are is remembered.
class Workspace : public QMainWindow {
  Q_OBJECT

 public:
  struct Dock {
    const char* name;
    QString title;
    QWidget* content;
  };
  /// Docks that share a place, with the first in front. Shares count against those of the neighbours.
  struct Tabs {
    int share;
    std::vector<Dock> docks;
  };
  /// A column or a row of the workspace.
  struct Lane {
    int share;
    std::vector<Tabs> places;
  };

  /// The lanes follow one another along `order`. `head` stays above them.
  Workspace(Qt::Orientation order, std::vector<Lane> lanes, QWidget* head = nullptr);
  ~Workspace() override;

  /// Brings a dock to the front. False if there is none of that name.
  bool raise_dock(const QString& name);
  void reset_layout();
  /// Otherwise a dock has only its tab or a heading, which leaves more room.
  void set_movable(bool can_move);
  /// Whether a panel is still working its content out.
  bool busy() const;

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  QDockWidget* dock_of(const Dock& dock) const;
  QString settings_key() const { return "layout/" + objectName() + "_docks"; }

  Qt::Orientation order_;
  std::vector<Lane> lanes_;
  bool can_move_ = false;
  bool is_laid_out_ = false;
};

// Each is in the folder of its name.
/// `picked` gets a workload, or a session's folder.
Workspace* start_workspace(Selection& selection, QAction* new_session, QAction* open_session,
                           const PathHandler& picked);
Workspace* model_workspace(Selection& selection, const SteeringMenu& steering);
Workspace* search_workspace(Selection& selection, QMenu* exports);
Workspace* workbench_workspace(Selection& selection, const SteeringMenu& steering);
Workspace* compare_workspace(Selection& selection);

}  // namespace runnel::ui
