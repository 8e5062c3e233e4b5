#pragma once

#include <qcustomplot.h>

#include "sessions/charts/chart.h"

namespace runnel::ui {

/// Hands a chart to QCustomPlot, in the colours of the palette. Its header is long, so pages use `Plot`.
class ChartCanvas : public QCustomPlot {
 public:
  ChartCanvas();

  /// With `keeps_view` the axes keep their ranges.
  void show_chart(const Chart& chart, bool keeps_view);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  void add_series(const Series& series, const Chart& chart);
  void add_heat(const HeatMap& heat);
  void fit_to_size();

  QCPTextElement* note_;
  QCPMarginGroup* plot_height_;  ///< Makes the scale of colours as tall as the plot.
  QPointer<QCPColorScale> colour_scale_;
};

}  // namespace runnel::ui
