#pragma once

#include <QThreadPool>
#include <QWidget>

#include "ui/models/inspection_models.h"

class QCheckBox;
class QLabel;

namespace runnel::ui {

class CodeView;
class TableView;

/// One trial's loop nest, tile sizes, formulas and source. They are worked out off the GUI thread.
class Inspector : public QWidget {
  Q_OBJECT

 public:
  explicit Inspector(QWidget* parent = nullptr);

  void show_trial(const Task& task, const Target& target, const Trial& trial, const QString& title);
  void clear();

 private:
  QWidget* make_loops_page();
  QWidget* make_formulas_page();
  void display(const std::shared_ptr<const Inspection>& inspection);
  void display_loops();

  KnobModel knobs_;
  FormulaModel formulas_;
  std::shared_ptr<const Inspection> inspection_;
  QLabel* heading_;
  QCheckBox* symbolic_;
  CodeView* loops_;
  CodeView* explanation_;
  CodeView* source_;
  uint64_t latest_job_ = 0;  ///< The result of any earlier job is dropped.
  QThreadPool jobs_;         ///< Last, so that its jobs end before the rest goes.
};

}  // namespace runnel::ui
