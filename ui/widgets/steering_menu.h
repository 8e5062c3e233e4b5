#pragma once

#include <QMenu>

#include "ui/models/selection.h"

namespace runnel::ui {

/// What the user can decide for the selected task. The workspaces show the same actions as buttons.
class SteeringMenu : public QMenu {
  Q_OBJECT

 public:
  SteeringMenu(Selection& selection, QWidget* window);

  QAction* pin() const { return pin_; }
  /// A button for each action.
  QWidget* make_buttons() const;

 private:
  void send(ManualRequest request);
  void refresh();

  Selection& selection_;
  QAction* tune_now_;
  QAction* leave_out_;
  QAction* pin_;
  QAction* extend_;
};

}  // namespace runnel::ui
