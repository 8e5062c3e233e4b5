#pragma once

#include <QAbstractScrollArea>

#include "sessions/analysis/model_figures.h"
#include "ui/models/graph_layout.h"

namespace runnel::ui {

/// A model's kernels with their own names, coloured by time. Repeated blocks are folded until their title is
/// clicked. Dragging pans, Ctrl with the wheel zooms, and a map at the side shows where the view is. The
/// arrow keys up and down go from kernel to kernel.
class GraphView : public QAbstractScrollArea {
  Q_OBJECT

 public:
  GraphView();

  /// `state` must outlive the view, and this must be called again when it becomes another session's.
  void set_session(const SessionState& state);
  /// By task. The boxes show these times, and take their colours from them.
  void set_figures(std::vector<TaskFigures> figures);
  /// By task. Without any, the times give the colours again.
  void colour_by_methods(std::vector<std::string> methods);
  void set_folded(bool folded);
  /// The others are dimmed. Nothing dims none.
  void set_matches(std::optional<std::set<size_t>> calls);
  /// Frames the call and its task's other calls.
  void select(size_t call);
  /// Scrolls to a call, and unfolds the block that hides it.
  void reveal(size_t call);
  void zoom_by(double factor);
  void fit_width();

  const std::vector<KernelCall>& calls() const { return calls_; }
  const std::vector<TaskFigures>& figures() const { return figures_; }
  /// All that is known of a call, on several lines.
  QString description_of(size_t call) const;
  const GraphLayout& graph_layout() const { return layout_; }
  /// From the layout to the viewport.
  QTransform to_view() const;

 signals:
  void call_clicked(size_t call);
  void call_activated();

 protected:
  bool viewportEvent(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void lay_out_again();
  void step_selection(int boxes);
  void fit_scroll_bars();
  QRectF graph_area() const;
  QRectF map_area() const;
  QTransform to_map() const;
  void centre_on(QPointF point);
  const GraphLayout::Box* box_at(QPointF pixel) const;

  const SessionState* state_ = nullptr;
  std::vector<TaskFigures> figures_;
  std::vector<std::string> methods_;
  std::vector<KernelCall> calls_;
  std::vector<RepeatedBlock> blocks_;
  std::set<size_t> unfolded_;
  GraphLayout layout_;
  std::optional<std::set<size_t>> matches_;
  size_t selected_ = 0;
  double scale_ = 1;
  bool fits_width_ = true;  ///< Until the user zooms.
  QPointF dragged_from_;
  bool drags_map_ = false;
};

}  // namespace runnel::ui
