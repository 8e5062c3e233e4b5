#pragma once

#include <qcustomplot.h>

#include <optional>

namespace runnel::ui {

/// A crosshair with a readout, and the box that it drags open. They lie on a layer of their own, so moving
/// them does not draw the chart again.
class ChartCursor {
 public:
  explicit ChartCursor(QCustomPlot& canvas);

  /// Nothing while it is hidden.
  std::optional<QPointF> pixel() const { return pixel_; }
  void move_to(QPointF pixel, const QString& readout);
  /// Also drops the box.
  void hide();

  void start_box(QPointF corner) { corner_ = corner; }
  bool has_box() const { return corner_.has_value(); }
  /// Ends it, and gives its pixels.
  QRectF take_box();

 private:
  void repaint();

  QCustomPlot& canvas_;
  QCPItemStraightLine* level_;
  QCPItemStraightLine* upright_;
  QCPItemRect* box_;
  QCPItemText* readout_;
  std::optional<QPointF> pixel_;
  std::optional<QPointF> corner_;
};

}  // namespace runnel::ui
