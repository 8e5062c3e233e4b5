#pragma once

#include <qcustomplot.h>

#include <set>

#include "ui/widgets/plottables.h"

namespace runnel::ui {

/// Hands a chart to QCustomPlot, in the colours of the palette. Its header is long, so panels use `Plot`.
class ChartCanvas : public QCustomPlot {
 public:
  /// The legend leaves this much of the upper right corner free.
  static constexpr int kCornerPixels = 64;

  ChartCanvas();

  /// The axes keep their ranges until `show_everything`.
  void set_chart(Chart chart);
  const Chart& chart() const { return chart_; }
  void show_everything();

  QPointF pixel_of(ChartPoint point) const;
  ChartPoint point_at(QPointF pixel) const;
  /// Of the dot, span or path on show that is nearest, if it is near enough to be meant.
  std::optional<size_t> id_near(QPointF pixel) const;

  std::optional<int> legend_entry_at(QPoint pixel) const;
  /// Hides the series of that name, also in later charts, or shows it again.
  void toggle_legend_entry(int entry);
  bool is_hidden(const Series& series) const { return hidden_.contains(series.name); }

 protected:
  void changeEvent(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  void rebuild();
  void clear_series();
  void add_series(const Series& series);
  void add_colour_scale(const ChartAxis& axis, const QCPColorGradient& gradient);
  void fit_to_size();
  void thin_error_bars();

  Chart chart_;
  std::vector<DrawnSeries> drawn_;  ///< One for each of the chart's series.
  std::set<std::string> hidden_;
  QCPLayoutGrid* body_;  ///< Below the legend: the plot, and any scale of colours.
  QCPTextElement* note_;
  QCPMarginGroup* plot_height_;  ///< Makes the scale of colours as tall as the plot.
  QPointer<QCPColorScale> colour_scale_;
};

}  // namespace runnel::ui
