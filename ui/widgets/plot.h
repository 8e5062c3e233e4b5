#pragma once

#include <QWidget>
#include <functional>

#include "ui/widgets/chart_painter.h"

namespace runnel::ui {

/// Draws a chart. The wheel or + and - zoom, dragging or the arrow keys pan, and a double click or Home shows
/// everything again.
class Plot : public QWidget {
  Q_OBJECT

 public:
  explicit Plot(const char* name);

  /// Keeps the user's zoom, unless the axes now mean something else.
  void show_chart(Chart chart);
  const Chart& chart() const { return chart_; }
  /// Gives the text that hovering over a point shows, from its id.
  void set_describer(std::function<QString(size_t)> describer) { describer_ = std::move(describer); }
  void fit();

  /// In this widget's pixels.
  QPointF pixel_of(QPointF point) const;
  /// `suffix` is png or pdf.
  void ask_to_export(const QString& suffix);

 signals:
  void clicked(size_t id);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* /*event*/) override { fit(); }

 private:
  ChartPainter layout_now() const;
  void pan(QPointF pixels);
  void zoom(double factor, QPointF around);
  std::optional<size_t> id_near(QPointF pixel) const;
  bool save(const QString& path) const;

  Chart chart_;
  std::optional<std::pair<Interval, Interval>> view_;  ///< Across and up, once the user has zoomed or panned.
  std::function<QString(size_t)> describer_;
  QPointF dragged_to_;
  bool is_dragging_ = false;
};

}  // namespace runnel::ui
