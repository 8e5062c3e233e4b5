#pragma once

#include <QWidget>

#include "sessions/log/state.h"

namespace runnel::ui {

/// A model's kernels in running order, as a line that winds down the page, with an arrow for each tensor
/// between them. Each box is one fused group, coloured by its time. It belongs in a scroll area.
class GraphView : public QWidget {
  Q_OBJECT

 public:
  GraphView();

  void show_session(const SessionState& state, size_t selected_task);
  size_t box_count() const { return calls_.size(); }
  QRectF box_of(size_t call) const;

 signals:
  void task_clicked(size_t task);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;

 private:
  struct Label {
    QString name;
    QString time;
    std::optional<double> heat;
  };

  int columns() const;
  void fit_height();
  std::optional<size_t> task_at(QPointF point) const;
  void paint_arrow(QPainter& painter, size_t from, size_t to) const;
  void paint_box(QPainter& painter, size_t call) const;

  std::vector<KernelCall> calls_;
  std::vector<Label> labels_;  ///< By task.
  size_t selected_ = 0;
};

}  // namespace runnel::ui
