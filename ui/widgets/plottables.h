#pragma once

#include <qcustomplot.h>

#include "sessions/charts/chart.h"

/// Turns the parts of a chart into QCustomPlot's objects, which the canvas then owns.
namespace runnel::ui {

/// What stands for one series.
struct DrawnSeries {
  std::vector<QCPLayerable*> parts;
  std::vector<QCPErrorBars*> errors;
  QCPAbstractPlottable* sample = nullptr;  ///< For the legend. Null if there is nothing to show there.
};

DrawnSeries draw_series(QCustomPlot& canvas, const Chart& chart, const Series& series);
/// Its greys fade into the background where the values are lowest.
QCPColorMap* draw_heat(QCustomPlot& canvas, const HeatMap& heat);

/// For `Chart::colours`. The low end stands out most from the palette's background.
QCPColorGradient value_gradient(const QPalette& palette);

}  // namespace runnel::ui
