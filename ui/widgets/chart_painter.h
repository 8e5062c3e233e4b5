#pragma once

#include <QFontMetricsF>
#include <QPainter>
#include <QWidget>

#include "ui/charts/ruler.h"

namespace runnel::ui {

/// Lays a chart out for a widget's size, font and palette, and draws it. The chart must outlive it.
class ChartPainter {
 public:
  /// `across` and `up` are the ranges on show.
  ChartPainter(const Chart& chart, Interval across, Interval up, const QWidget& widget);

  const Ruler& x() const { return x_; }
  const Ruler& y() const { return y_; }
  QPointF pixel_of(QPointF point) const { return {x_.pixel_of(point.x()), y_.pixel_of(point.y())}; }
  void paint(QPainter& painter) const;

 private:
  struct LegendEntry {
    const Series* series;
    QRectF box;
  };

  double lay_out_legend();
  double widest_tick(const Ruler& upright) const;
  QRectF area() const { return {QPointF(x_.from, y_.to), QPointF(x_.to, y_.from)}; }
  Ruler colour_ruler() const;
  void paint_legend(QPainter& painter) const;
  void paint_axes(QPainter& painter) const;
  void paint_colour_scale(QPainter& painter, const HeatMap& heat) const;
  void paint_upright(QPainter& painter, const QString& text, double x, double degrees) const;

  const Chart& chart_;
  QSizeF size_;
  QFont font_;
  QFontMetricsF metrics_;
  QPalette palette_;
  std::vector<LegendEntry> legend_;
  Ruler x_, y_;
};

}  // namespace runnel::ui
