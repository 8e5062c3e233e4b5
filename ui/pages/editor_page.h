#pragma once

#include "sessions/analysis/verdict.h"
#include "ui/models/table_model.h"
#include "ui/pages/page.h"

class QComboBox;
class QPushButton;

namespace runnel::ui {

class CodeView;
class KnobForm;

/// A draft schedule that the user edits, measures and searches from. It starts as the selected trial's. Once
/// edited, it yields only to a trial that the user selects.
class EditorPage : public Page {
 public:
  explicit EditorPage(Workbench& bench);

 private:
  QWidget* make_commands();
  void refresh(Changes changes) override;
  void take_selection(bool new_task);
  void edit(const Schedule& schedule);
  void step_history(int steps);
  void choose_sketch(int sketch);
  void paste();
  void send(bool searches);
  void show_draft();
  void show_verdict(const Verdict& verdict);
  void show_standing();

  RowsModel limits_;
  QComboBox* sketch_;
  KnobForm* form_;
  QLabel* verdict_;
  QLabel* standing_;
  CodeView* loops_;
  QPushButton* undo_ = nullptr;
  QPushButton* redo_ = nullptr;
  QPushButton* measure_ = nullptr;
  QPushButton* search_ = nullptr;
  std::optional<Subject> draft_;
  Schedule selected_;  ///< The schedule that the draft was last taken from.
  std::optional<std::pair<Schedule, Verdict>> selected_verdict_;  ///< Kept from one edit to the next.
  std::vector<Schedule> history_;
  size_t place_ = 0;
  bool legal_ = false;
};

}  // namespace runnel::ui
