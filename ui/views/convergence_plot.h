#pragma once

#include <QWidget>

#include "ui/models/session_models.h"

class QCPGraph;
class QCustomPlot;

namespace runnel::ui {

/// A dot for each trial of one task, and a line for the fastest so far. Failures, and trials too slow
/// for the scale, sit along the top edge.
class ConvergencePlot : public QWidget {
  Q_OBJECT

 public:
  explicit ConvergencePlot(const TrialModel& trials, QWidget* parent = nullptr);

  void mark(std::optional<size_t> row);
  /// Where each trial is drawn, in this widget's pixels.
  std::vector<QPointF> dot_positions() const;

 signals:
  void trial_clicked(size_t row);

 protected:
  void changeEvent(QEvent* event) override;

 private:
  void restyle();
  void redraw();
  void pick(const QPointF& position);

  const TrialModel& trials_;
  QCustomPlot* plot_;
  QCPGraph* default_line_;
  QCPGraph* dots_;
  QCPGraph* off_scale_;
  QCPGraph* failures_;
  QCPGraph* best_line_;
  QCPGraph* marker_;
  std::vector<double> heights_;
  std::optional<size_t> marked_;
};

}  // namespace runnel::ui
