#pragma once

#include <QSplitter>

#include "ui/models/session_models.h"

class QPushButton;

namespace runnel::ui {

class ConvergencePlot;
class Inspector;
class TableView;

/// The tasks, the selected task's trials, and the selected trial. The selection follows the best
/// trial until the user picks another.
class SessionPage : public QSplitter {
  Q_OBJECT

 public:
  explicit SessionPage(const SessionController& session, QWidget* parent = nullptr);

 private:
  void select_first_task();
  void on_task_selected();
  void on_trial_selected();
  void follow_best();

  const SessionController& session_;
  TaskModel* tasks_;
  TrialModel* trials_;
  TableView* task_table_;
  TableView* trial_table_;
  ConvergencePlot* plot_;
  QPushButton* follow_;
  Inspector* inspector_;
  std::string selected_key_;  ///< Keeps the task selected when a session resumes.
};

}  // namespace runnel::ui
