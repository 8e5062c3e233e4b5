#pragma once

#include <qcustomplot.h>

#include "sessions/charts/chart.h"

namespace runnel::ui {

/// Hands a chart to QCustomPlot, in the colours of the palette. Its header is long, so pages use `Plot`.
class ChartCanvas : public QCustomPlot {
 public:
  ChartCanvas();

  /// The axes keep their ranges until `show_everything`.
  void set_chart(Chart chart);
  const Chart& chart() const { return chart_; }
  void show_everything();

 protected:
  void changeEvent(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  void rebuild();
  void add_series(const Series& series);
  void add_heat(const HeatMap& heat);
  void fit_to_size();

  Chart chart_;
  QCPLayoutGrid* body_;  ///< Below the legend: the plot, and any scale of colours.
  QCPTextElement* note_;
  QCPMarginGroup* plot_height_;  ///< Makes the scale of colours as tall as the plot.
  QPointer<QCPColorScale> colour_scale_;
};

}  // namespace runnel::ui
